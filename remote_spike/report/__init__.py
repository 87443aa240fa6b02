"""Stored runs as Markdown, HTML and JUnit. Runs nothing."""
