"""The only code that knows what an .ipynb is, and which of the course's notebooks one is."""
