"""Choose, compare and patch files."""
