"""One module for each way to confine a test command."""
