"""Training, prediction, caches and devices. Nothing here knows a system by name."""
