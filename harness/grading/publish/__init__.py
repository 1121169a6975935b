"""Stage 5: all that people read.

outputs.py   this stage, with grades.csv, roster.csv and the summary for the terminal
pages.py     each student's feedback, and the class's report
lms/         the sheet and the zip that go back into an LMS
"""
