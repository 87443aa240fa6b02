"""Many hypotheses about one project: generate, approve, test, catalogue."""
