"""Stages 1 and 2: what was handed in, and by whom. No notebook is run here.

download.py         stage 1: split a folder or a zip into submissions, and keep their files
  files.py            read the files in a folder or a zip, within limits
  lms_names.py        the id in a name that an LMS wrote. Add an LMS's download here
  file_names.py       what any other name says
  manifest.py         the id inside a hand-in zip
submissions.py      what stage 1 gives, as it is kept between runs
assign.py           stage 2: which submissions are one student's
  identity_flags.py   what is in doubt about that
"""
