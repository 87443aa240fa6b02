"""Frozen values, reason codes and errors that every layer shares."""
