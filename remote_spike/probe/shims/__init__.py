"""Code that runs inside the test command, under the project's own interpreters. Home never imports it."""
