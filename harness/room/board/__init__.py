"""The instructor's side of the room.

`server.py` takes letters within `limits.py`, `state.py` applies them, and `file.py` keeps them.
`reading.py` and `timings.py` work out what the templates in `pages/` show.
"""
