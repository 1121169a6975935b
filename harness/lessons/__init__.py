"""Each task's checks, hints and broken gates. Returns results, and draws nothing."""
