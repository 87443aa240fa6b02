"""An environment that `setup_cmd` builds in a sandbox, and the worker that runs tests in it.

This runs on the replay host, on Python 3.11 with only the standard library. `places` is home's side of it.
"""
