"""The course's tasks, and all that runs a student's answer. It returns results, and draws nothing.

To add a task, run `python workshop.py new-task ID --notebook N`, and see docs/tasks.md. Its checks
and its words go in tasks/, and are written with cases.py and evidence.py. props/ has the gates,
clients and payloads that tasks share. drill/ is the practice that follows the course.

`check("gate")` goes from classroom.py to checking/checker.py, which gets the task from loading.py
and its named mistakes from misconceptions.py. progress.py then notes the result.
"""
