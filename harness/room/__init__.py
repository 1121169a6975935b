"""The instructor's live board, and what reports to it. Start at records.py."""
