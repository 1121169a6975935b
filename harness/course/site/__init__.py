"""The browser edition: the notebooks as static files."""
