"""The practice endpoint: a model server that fails on request."""
