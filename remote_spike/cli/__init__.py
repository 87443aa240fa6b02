"""The command line: the only place that draws, asks and exits."""
