"""Scoring protocols. Nothing here imports torch."""
