"""The instructor's side of the room.

`server.py` takes letters and presses within `limits.py`, `facts.py` notes them, and `file.py` keeps
them. `reading.py` and `timings.py` work out from them what the templates in `pages/` show.
"""
