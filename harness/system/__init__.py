"""What the operating system gives us: files, locks, processes, and text from outside."""
