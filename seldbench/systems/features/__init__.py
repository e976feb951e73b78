"""Network inputs computed from audio."""
