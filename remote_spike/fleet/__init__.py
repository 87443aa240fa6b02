"""Trials again and many at once: rerun, nightly, batch and scheduler files."""
