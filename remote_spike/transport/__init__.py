"""One byte stream to one remote command."""
