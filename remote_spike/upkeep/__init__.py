"""Look at runs and hosts, and free their space. Nothing here starts work or decides a verdict."""
