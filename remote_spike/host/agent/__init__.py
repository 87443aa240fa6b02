"""The step that starts an agent, reads its output and waits out its limits."""
