"""Runs cells in a new kernel, within limits, and in a sandbox where there is one."""
