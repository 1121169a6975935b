"""Check one task. Each file uses only those below it.

checker.py  goes through a task's cases, and explains the first that fails
runner.py   runs any code of a student's, for pictures too
limits.py   stops that code if it runs away
report.py   is the result
"""
