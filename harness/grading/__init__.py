"""From a class's uploads to their marks. A submission passes through these, in this order:

intake/       whose files are these?
store.py      keep them, with those of earlier runs
rows.py       whose marks must be worked out again?
copies.py     which notebooks did this student hand in?
attempts.py   which copies are different attempts, and which one counts?
notebook/     which notebook is it, what did the student write, and which cells must be run?
kernels/      run those cells, within limits and in a sandbox
scoring.py    which tasks passed? If a right answer may have failed, causes.py says why
output/       the gradebook, the pages and the sheets, ours and an LMS's, which publish.py writes

versions.py has the tasks and points of each version of the course, from the notebooks in earlier/.
command.py is `grade`, and local.py is `check`. Both run notebooks through pool.py.
"""
