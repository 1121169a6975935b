"""What the operating system gives us: files, locks, processes, text from outside and the shell."""
