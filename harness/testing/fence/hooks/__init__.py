"""The files that a swept program loads as it starts. This folder goes on its PYTHONPATH."""
