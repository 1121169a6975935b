"""The instructor's side of the room.

`server.py` takes messages and presses, `facts.py` notes them, and `file.py` keeps them.
`reading.py` works out from them what the templates in `pages/` show, and `drawing.py` fills those.
"""
