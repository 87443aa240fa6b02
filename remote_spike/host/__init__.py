"""The program that is sent to the host and runs there: standard library only, Python 3.8 or newer."""
