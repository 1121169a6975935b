"""Whose files are these? Splits a folder or a zip into students."""
