"""Runs inside a project's own tests, so it is standard library only, Python 3.8. Home never imports it."""
