"""Find where each event starts and stops, in bytes that arrive cut anywhere.

One reader of lines serves every framing, because providers mix them: Gemini ends an event
stream with a bare JSON error. It follows the SSE standard, except where that would hide a fault:

    the standard                        here
    drops an unterminated last event    it counts if it is whole; half of one is a cut
    ignores a line it does not know     bare JSON is an event, and other text is reported
    replaces invalid UTF-8              the event is unreadable
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from harness.system.text import is_cut_short, parsed
from harness.wire.fields import BadStream, excerpt, provider_error

MAX_EVENT_BYTES = 16 * 1024 * 1024
DONE = object()  # stands for `data: [DONE]`
STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? +(\d{3})\b")
OPENINGS = (b"data:", b"event:", b"id:", b"retry:")
KEEP_ALIVES = ("ping", "keepalive", "keep-alive", "heartbeat")
# Not one that holds JSON: that is a `data` line which lost its first bytes.
HARMLESS_FIELD = re.compile(rb"[A-Za-z][\w-]*+:(?! ?[{\[])")
_decode = json.JSONDecoder().raw_decode


class Framer:
    """Yields each event's JSON value, DONE, or the bytes of a stray line. Raises BadStream."""

    def __init__(self) -> None:
        self.status: int | None = None  # from the headers that `curl -i` puts on top
        self.began = False  # a line of SSE or JSON has been seen
        self.torn = False  # the body stopped inside an event
        self._in_headers = False
        self._after_cr = False
        self._line = bytearray()
        self._name = ""
        self._parts: list[bytes] = []  # the lines of the event so far
        self._size = 0
        self._depth = 0  # brackets left open by bare JSON

    def feed(self, data: bytes) -> Iterator[object]:
        for line in self._lines(data):
            if self._depth or not self.began:
                yield from self._any_line(line)
            elif line[:6] == b"data: ":  # These three are shortcuts for the commonest lines.
                self._keep(line[6:])
            elif line[:7] == b"event: ":
                self._set_name(line[7:])
            elif not line:
                yield from self._dispatch()
            else:
                yield from self._any_line(line)
        _limit(len(self._line))

    def close(self) -> Iterator[object]:
        line = bytes(self._line)
        if not self.began:
            line = b"" if BOM_UTF8.startswith(line) else line.removeprefix(BOM_UTF8)
            if b"HTTP/".startswith(line[:5]) and not STATUS_LINE.match(line):
                return
        if line and not self._depth and any(word.startswith(line) for word in OPENINGS):
            self.torn = True
        elif line:
            yield from self._any_line(line)
        if self._name or self._parts:
            yield from self._dispatch(last=True)

    def _lines(self, data: bytes) -> list[bytes]:
        if self._after_cr and data[:1] == b"\n":  # A CRLF may straddle two reads.
            data = data[1:]
        self._after_cr = data[-1:] == b"\r"
        lines = data.splitlines()  # Unlike str, bytes split only at CR, LF and CRLF.
        unfinished = lines.pop() if data and data[-1] not in b"\r\n" else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            _limit(len(lines[0]))
            self._line.clear()
        self._line += unfinished
        return lines

    def _any_line(self, line: bytes) -> Iterator[object]:
        if not self.began:
            line = line.removeprefix(BOM_UTF8)
            if self._is_header(line):
                return
        name, _, value = line.partition(b":")
        if self._depth:
            yield from self._bare_json(line)
        elif not line.strip():
            yield from self._dispatch()
        elif name in (b"", b"data", b"event", b"id", b"retry"):
            self.began = True
            if name == b"data":
                self._keep(value.removeprefix(b" "))
            elif name == b"event":
                self._set_name(value)
        elif name.lower() == b"error":  # llama.cpp has sent errors in a field of this name.
            yield from self._dispatch()
            raise provider_error(value.strip().decode("utf-8", "replace"))
        elif line.lstrip()[:1] in b"{[":
            self.began = True
            if self._parts:
                yield from self._dispatch()
            yield from self._bare_json(line)
        elif not (self.began and HARMLESS_FIELD.match(line)):
            yield from self._dispatch()
            yield line  # It belongs to no framing.

    def _is_header(self, line: bytes) -> bool:
        # There may be several blocks: a proxy's, `100 Continue`, redirects. The last one counts.
        if status := STATUS_LINE.match(line):
            self.status, self._in_headers = int(status[1]), True
        elif not line.strip():
            self._in_headers = False
        return self._in_headers

    def _set_name(self, name: bytes) -> None:
        if self._name != "error":  # Not even a second name clears an error.
            self._name = name.strip().decode("utf-8", "replace")

    def _keep(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part) + 1
        if self._size > MAX_EVENT_BYTES:
            _limit(self._size - 1)

    def _bare_json(self, line: bytes) -> Iterator[object]:
        # Counting brackets finds the end of indented JSON without parsing it again at each line.
        self._keep(line)
        code = b"".join(line.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
        self._depth += code.count(b"{") + code.count(b"[") - code.count(b"}") - code.count(b"]")
        if self._depth <= 0:
            yield from self._dispatch()

    def _dispatch(self, *, last: bool = False) -> tuple[object, ...]:
        name, data = self._name, b"\n".join(self._parts).strip()
        self._name, self._parts, self._size, self._depth = "", [], 0, 0
        if name == "error":
            words = data.decode("utf-8", "replace")
            raise provider_error(words if (sent := parsed(words)) is None else sent)
        if data == b"[DONE]":
            return (DONE,)
        if not data:
            self.torn |= last
            return ()
        try:
            text = data.decode("utf-8")
            value, end = _decode(text)
            if end < len(text):
                raise json.JSONDecodeError("Extra data", text, end)
        except (ValueError, RecursionError) as error:
            if last and (is_cut_short(data) or b"[DONE]".startswith(data)):
                self.torn = True
            elif name not in KEEP_ALIVES:
                raise _unreadable(data, error) from None
            return ()
        return () if name in KEEP_ALIVES and not isinstance(value, dict) else (value,)


def _limit(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise BadStream(f"An event is larger than the limit of {MAX_EVENT_BYTES:,} bytes.")


def _unreadable(data: bytes, error: Exception) -> BadStream:
    if isinstance(error, UnicodeDecodeError):
        cause = f"is not UTF-8 (it holds the byte {data[error.start]:#04x})"
    elif isinstance(error, json.JSONDecodeError):
        cause = f"is not JSON ({error.msg.removesuffix(' at')} at character {error.pos})"
    else:
        cause = "is nested too deeply, or holds too long a number"
    return BadStream(f"An event is unreadable: it {cause}. It starts {excerpt(data)}.")
