"""Recognise keys and passwords in files, commands and patches."""
