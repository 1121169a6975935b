"""Stage 4: the results folder, which is also a standard nbgrader course.

recording.py          this stage, and `--reviewed`
results_folder.py     what is where, and each student's record
gradebook.py          nbgrader's database: our scores go in, and manual marks come out
marks.py              a result with those manual marks applied, which is what is published
nbgrader_files.py     the other files that nbgrader needs
nbgrader_changes.py   one of those, which keeps nbgrader from changing the results
last_run.py           whether a run has anything to do

A mark that is typed in formgrader goes from gradebook.db through `gradebook.manual_marks` to
`marks.mark`, and there `TaskMark.earned` puts it in place of the automatic one.
"""
