"""Where a seal's tests run: in the user's own environment, or in one that is built afresh."""
