"""A response as it arrived, before anything parsed it, and the file that keeps it.

The file is JSON Lines: a head, a line for each chunk, and an end. Each line is flushed as it is
written, so a capture that is killed keeps what arrived, and its missing end shows that it was.
"""

import base64
import json
import math
import os
import re
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from harness.system.files import write_output, writing
from harness.wire.dialects import cap_in, dialect_named
from harness.wire.events import Reply
from harness.wire.framing import STATUS_LINE
from harness.wire.reader import MAX_BODY_BYTES, ProvisionalReader
from harness.wire.redact import safe_headers, safe_request

MARK = "half_sentence_recording"
VERSION = 1
MAX_FILE_BYTES = 2 * MAX_BODY_BYTES
UNFINISHED = "the recording has no end line, so it was interrupted or the file is cut short"
HEAD_TYPES: dict[str, Any] = {
    "status": int,
    "headers": dict,
    "dialect": str | None,
    "request": dict,
    "note": str,
}
HEADER_BLOCK = re.compile(
    rb"\s*+" + STATUS_LINE.pattern + rb"[^\r\n]*+(?:\r*\n|\r)((?:[^\r\n]++(?:\r*\n|\r|\Z))*+)"
    rb"(?:\r*\n|\r|\Z)"
)


@dataclass(frozen=True, slots=True)
class Chunk:
    """One read from the network, `at` seconds after the request was sent."""

    at: float
    data: bytes


@dataclass(frozen=True)
class Recording:
    """One response. As it is made, `headers` loses keys and cookies, and `request` keeps only the
    fields that are known to be safe."""

    chunks: tuple[Chunk, ...]
    _: KW_ONLY
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    dialect: str | None = None
    request: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    stopped: str | None = None  # why the capture ended early, if it did

    def __post_init__(self) -> None:
        if self.dialect is not None:
            dialect_named(self.dialect)
        object.__setattr__(self, "chunks", tuple(self.chunks))
        object.__setattr__(self, "headers", safe_headers(self.headers))
        object.__setattr__(self, "request", safe_request(self.request))

    def __repr__(self) -> str:  # A notebook shows this, and a body can be megabytes.
        size = f"{len(self.body):,} bytes in {len(self.chunks):,} chunks"
        return f"<Recording: HTTP {self.status}, {self.dialect or 'dialect not stated'}, {size}>"

    @property
    def body(self) -> bytes:
        return b"".join(chunk.data for chunk in self.chunks)

    def reply(self) -> Reply:
        """Read the body, knowing also the status, the cap, and whether the capture ended early."""
        reader = ProvisionalReader(
            self.dialect, status=self.status, max_tokens=cap_in(self.request)
        )
        reader.feed(self.body)
        reply = reader.close(stopped=self.stopped)[-1]
        assert isinstance(reply, Reply)
        return reply

    def save(self, path: str | os.PathLike[str]) -> None:
        """If this fails, a file that was there stays as it was."""
        lines = [_head_line(self), *map(_chunk_line, self.chunks), _end_line(self.stopped)]
        write_output(Path(path), "".join(f"{line}\n" for line in lines).encode("utf-8"))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a recording, or a raw body (with or without `curl -i` headers) as one chunk."""
        with Path(path).open("rb") as file:
            size, data = os.fstat(file.fileno()).st_size, bytearray()  # A pipe's size is 0.
            # In blocks: one read of the limit would reserve all of it, which is slow on Windows.
            while max(size, len(data)) <= MAX_FILE_BYTES and (block := file.read(65536)):
                data += block
        if max(size, len(data)) > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        # Decoding drops a byte-order mark, and a raw body keeps any bytes that are not UTF-8.
        body = data.decode("utf-8-sig", "surrogateescape").encode("utf-8", "surrogateescape")
        if re.match(rb'\s*\{(?:[^\r\n]*,)?\s*"%b"' % MARK.encode("ascii"), body[:65536]):
            return cls._from_lines(path, body)
        return cls._from_raw(body)

    @classmethod
    def _from_raw(cls, data: bytes) -> Self:
        status, start = 200, 0
        lines: list[bytes] = []
        while block := HEADER_BLOCK.match(data, start):
            status, lines, start = int(block[1]), block[2].splitlines(), block.end()
        pairs = (line.decode("latin-1").partition(":") for line in lines if line)
        headers = {name.strip(): value.strip() for name, _, value in pairs}
        return cls((Chunk(0.0, data[start:]),), status=status, headers=headers)

    @classmethod
    def _from_lines(cls, path: object, data: bytes) -> Self:
        lines = [(number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
        head, chunks, ended = None, [], False
        stopped: str | None = UNFINISHED
        for number, line in lines:
            try:
                entry = json.loads(line.decode("utf-8"))
                if head is None:
                    head = cls((), **(stored := _head_fields(entry)))
                elif ended:
                    raise ValueError("it comes after the end line")
                elif "end" in entry:
                    ended, stopped = True, _typed(entry, "stopped", str | None)
                else:
                    chunks.append(_chunk(entry))
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                torn = isinstance(error, json.JSONDecodeError) and number == lines[-1][0]
                if head is None or ended or not torn:
                    message = f"{path}: line {number} of the recording cannot be read: {error}"
                    raise ValueError(message) from None
        assert head is not None
        loaded = replace(head, chunks=tuple(chunks), stopped=stopped)
        loaded.request.update(stored.get("request", {}))  # An older file may hold other fields.
        return loaded


def _typed(entry: object, key: str, kind: Any) -> Any:
    if not isinstance(entry, dict) or not isinstance(entry.get(key), kind):
        raise ValueError(f"its {key!r} is missing, or of the wrong type")
    return entry.get(key)


def _head_fields(entry: Any) -> dict[str, Any]:
    if (version := _typed(entry, MARK, int)) != VERSION:
        raise ValueError(
            f"it is in version {version} of the format, and this half-sentence reads version "
            f"{VERSION}. Upgrade half-sentence."
        )
    return {key: _typed(entry, key, kind) for key, kind in HEAD_TYPES.items() if key in entry}


def _chunk(entry: Any) -> Chunk:
    at = float(_typed(entry, "at", int | float))
    if not math.isfinite(at):
        raise ValueError("its 'at' is not a time")
    if "base64" in entry:
        return Chunk(at, base64.b64decode(_typed(entry, "base64", str), validate=True))
    return Chunk(at, _typed(entry, "text", str).encode("utf-8"))


def _head_line(recording: Recording) -> str:
    head = replace(recording)  # Filters it again: its dicts may have been changed since.
    return json.dumps({MARK: VERSION} | {key: getattr(head, key) for key in HEAD_TYPES})


def _chunk_line(chunk: Chunk) -> str:
    try:
        content = {"text": chunk.data.decode("utf-8")}
    except UnicodeDecodeError:  # A chunk can end inside a character.
        content = {"base64": base64.b64encode(chunk.data).decode("ascii")}
    return json.dumps({"at": chunk.at, **content})


def _end_line(stopped: str | None) -> str:
    return json.dumps({"end": True, "stopped": stopped})


class RecordingWriter:
    """Writes what `head` says of the call, and then each chunk as it is added."""

    def __init__(self, path: str | os.PathLike[str], head: Recording) -> None:
        first, self._path = _head_line(head), Path(path)
        self._file = self._path.open("w", encoding="utf-8", newline="\n")
        self._write(first)

    def add(self, chunk: Chunk) -> None:
        self._write(_chunk_line(chunk))

    def close(self, stopped: str | None = None) -> None:
        if not self._file.closed:
            with writing(self._path), self._file:
                self._write(_end_line(stopped))

    def _write(self, line: str) -> None:
        if self._file.closed:  # A write failed, and its error is on its way to the caller.
            return
        with writing(self._path):
            try:
                self._file.write(line + "\n")
                self._file.flush()
            except OSError:
                self._file.close()  # With no end line, the file shows that it is not whole.
                raise
