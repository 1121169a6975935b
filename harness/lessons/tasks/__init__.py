"""One module of checks for each task, and beside it the task's hints and misconceptions."""
