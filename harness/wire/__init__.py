"""Bytes in, events out: read what a provider sent, and how it said that it ended."""

from harness.wire.events import CallPiece, Reply, Text, ToolCall
from harness.wire.findings import Comparison, Findings, compare, examine
from harness.wire.reader import ReplyReader, read_events, read_reply
from harness.wire.recording import Chunk, Recording

__all__ = [
    "CallPiece",
    "Chunk",
    "Comparison",
    "Findings",
    "Recording",
    "Reply",
    "ReplyReader",
    "Text",
    "ToolCall",
    "compare",
    "examine",
    "read_events",
    "read_reply",
]
