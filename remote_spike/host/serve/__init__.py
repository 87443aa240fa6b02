"""Answer a connection's requests."""
