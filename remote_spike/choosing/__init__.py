"""Evidence on which of several passing patches is right: each other's tests, and varied calls."""
