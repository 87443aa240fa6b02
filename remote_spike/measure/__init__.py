"""Claims of speed and memory: the sealed tree and the patched one, run side by side."""
