"""Tests that a model writes: a spike from a bug report, and a challenge to a fix."""
