"""The student's side of the room. It runs in a notebook's kernel, in a browser too."""
