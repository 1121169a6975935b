"""The only code that knows what an .ipynb is, and which of the course's notebooks one is.

ipynb.py      reads and writes one
names.py      says what a cell defines and uses
outline.py    has the course's notebooks, tasks and points, in each version
recognise.py  tells which of those a student's file is
answers.py    has a task's solution and its starter
folder.py     finds a student's notebooks, and any file that hides a library

It uses no library, since `update`, `fresh` and the browser edition need it.
"""
