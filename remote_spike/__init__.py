"""Hand a failing test to a coding agent on a disposable host, and judge the result at home."""

__version__ = "0.1.0"
