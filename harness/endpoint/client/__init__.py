"""Real calls: `capture` and `stream_bytes`, and the commands `record` and `inspect`."""
