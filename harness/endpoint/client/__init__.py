"""Real calls: `capture` and `stream_bytes`, which keep keys out of what they save."""
