"""A tree, commands and a deadline in; changes and logs out."""
