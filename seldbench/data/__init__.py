"""Data sets: layout, splits, audio and simulation."""
