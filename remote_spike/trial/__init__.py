"""A seal in, a verdict out, as phases that can resume from any point."""
