"""Runs a student's code within limits, and reports on one task."""
