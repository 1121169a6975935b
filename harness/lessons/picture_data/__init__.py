"""Run a student's code against a stream, and return plain results for harness.views to draw.

Each picture has a file. judging.py holds what they share.
"""
