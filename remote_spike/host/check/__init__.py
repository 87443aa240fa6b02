"""`spike-check`, and the check between rounds."""
