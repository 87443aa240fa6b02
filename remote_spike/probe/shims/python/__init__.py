"""What joins Python's test runners."""
