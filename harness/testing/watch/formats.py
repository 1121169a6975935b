"""Look inside a value that holds JSON, MessagePack or a pickle, and run nothing that is in it."""

import pickletools
import struct
from contextlib import suppress
from io import BytesIO
from typing import Any

from harness.testing.watch.changes import document

# MessagePack's first bytes. Each gives the layout of the number, or of the length, that follows.
CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
NUMBERS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq", strict=True))
BYTES = {0xC4: "B", 0xC5: "H", 0xC6: "I", 0xD9: "B", 0xDA: "H", 0xDB: "I"}
EXTENSIONS = {0xC7: "B", 0xC8: "H", 0xC9: "I"}
LISTS, MAPS = {0xDC: "H", 0xDD: "I"}, {0xDE: "H", 0xDF: "I"}
LAYOUTS = NUMBERS | BYTES | EXTENSIONS | LISTS | MAPS


def opened(value: Any) -> Any:
    """The list or dict that a text or a blob holds, or else the value itself."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, str | bytes) and (inner := document(value)) is not None:
        return inner
    if isinstance(value, bytes):
        with suppress(ValueError, struct.error, RecursionError):
            inner = _unpack(stream := BytesIO(value))
            if isinstance(inner, dict | list) and stream.tell() == len(value):
                return inner
        with suppress(ValueError):
            if value.startswith(b"\x80") and value.endswith(b"."):
                steps = pickletools.genops(value)
                return [op.name if x is None else x for op, x, _ in steps if op.name != "FRAME"]
    return value


def _unpack(stream: BytesIO) -> Any:
    """Read one value of MessagePack. An extension, such as a LangChain message, is [type, data]."""

    def take(layout: str) -> Any:
        size = struct.calcsize(">" + layout)
        return struct.unpack(">" + layout, stream.read(size))[0]

    first = take("B")
    number = take(LAYOUTS[first]) if first in LAYOUTS else None
    if first in MAPS or 0x80 <= first < 0x90:
        count = first - 0x80 if number is None else number
        return {str(_unpack(stream)): _unpack(stream) for _ in range(count)}
    if first in LISTS or 0x90 <= first < 0xA0:
        return [_unpack(stream) for _ in range(first - 0x90 if number is None else number)]
    if first in BYTES or 0xA0 <= first < 0xC0:
        data = take(f"{first - 0xA0 if number is None else number}s")
        return data if 0xC4 <= first <= 0xC6 else data.decode()
    if first in EXTENSIONS or 0xD4 <= first <= 0xD8:
        return [take("b"), take(f"{2 ** (first - 0xD4) if number is None else number}s")]
    if first in NUMBERS:
        return number
    return CONSTANTS.get(first, first if first < 0x80 else first - 0x100)
