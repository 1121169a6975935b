"""What people read: the gradebook, the sheets, the pages and the terminal."""
