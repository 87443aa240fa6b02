"""What both machines put around a test command, to get its results test by test."""
