"""Run a student's code against a stream, and return plain results for harness.views to draw."""
