"""Whether a red comes from the code, and if not, what the tests lack."""
