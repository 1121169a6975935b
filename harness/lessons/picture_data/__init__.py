"""Run a student's code against a stream, and return plain results for harness.views to draw.

Each picture has a file. student_code.py and meaning.py hold what they share.
"""
