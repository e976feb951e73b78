"""Output formats: each owns its targets, its loss and its decoding."""
