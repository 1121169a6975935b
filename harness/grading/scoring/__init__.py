"""Which notebook is this, what did the student write in it, and what must be run?"""
