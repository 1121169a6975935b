"""Messy uploads in, trustworthy marks out.

intake, uploads, lms, manifest      whose work is this, and which files hold it?
reading, official, names, rebuild   which notebook is it, and what did the student write?
launch, warm, sandbox, kernel       a fresh kernel for each notebook
execute, scoring, results           run it within limits; decide each task
course, gradebook, sheet, pages     an nbgrader course, grades.csv, feedback, the class report
command, local                      `grade` and `check`
"""
