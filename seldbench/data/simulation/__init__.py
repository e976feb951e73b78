"""Simulated recordings: procedural sounds placed in synthetic rooms."""
