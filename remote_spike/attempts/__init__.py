"""Several attempts at one run, and the one verdict that comes of them."""
