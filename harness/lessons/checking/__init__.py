"""Check one task. Each file uses only those below it.

checker.py    goes through a task's cases, and decides the state
diagnosis.py  explains the first case that failed
calls.py      runs one case, with working versions of the other tasks
runner.py     runs any code of a student's, for pictures too
limits.py     stops that code if it runs away
report.py     is the result
"""
