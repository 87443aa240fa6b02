"""Run a command at home in a fresh copy, in a sandbox, with per-test results."""
