"""Run a stage's steps under their deadline, whether or not home is connected."""
