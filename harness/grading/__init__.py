"""From a class's uploads to their marks. command.py is `grade`, and shows the five stages.

uploads/    1. read the uploads, and 2. assign them to students
scoring/    3. score each student's notebooks
records/    4. record the results, and read what people have entered by hand
publish/    5. publish the sheets and the pages, ours and an LMS's

check.py is `check`, which is stage 3 alone. upgrade.py brings an older results folder up to date
before the stages begin. earlier/ has the notebooks of earlier versions of the course.

A manual mark overrides an automatic one in records/marks.py: see `TaskMark.earned`.
To add an LMS, see publish/lms/__init__.py.
"""
