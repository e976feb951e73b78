"""Charts. matplotlib is slow to load, so it is imported only when one is drawn."""
