"""Stage 3: one student's files to their result. `check` and `hand-in` score with this too.

student.py      one student's result: which of their attempts count?
copies.py       which notebooks did they hand in?
attempts.py     which of those copies are different attempts?
rebuild.py      what did they write in it?
steps.py        which cells must be run, in which order?
kernels/        run those cells, within limits and in a sandbox
scorer.py       which tasks passed?
  lost_marks.py   if a right answer may have failed, why?
results.py      what this stage gives
"""
