"""The machine's own schedulers. Each module writes one's files, installs them and removes them."""
