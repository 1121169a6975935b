"""Streams that take turns on a fixed schedule, and the rows that they write."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal

from harness.document import key_list
from harness.lessons.picture_data.judging import (
    Answer,
    GateClass,
    PictureRunner,
    read_answer,
    require_callable,
    whole_documents,
)

MAX_STEPS = 200

Fed = str | bytes  # a piece of a stream
Mark = Literal["right", "duplicate", "wrong"]


@dataclass(frozen=True)
class Turn:
    stream: str
    piece: Fed | None  # None for finish()
    fed: tuple[tuple[str, Fed], ...]  # what this stream's gate has taken so far, and from whom
    result: Literal["fed", "wrote", "refused", "raised", "skipped"]
    said: str = ""
    printed: str = ""


@dataclass(frozen=True)
class WrittenRow:
    stream: str
    document: str
    mark: Mark


@dataclass(frozen=True)
class Collision:
    streams: tuple[str, ...]
    steps: tuple[Turn, ...]
    rows: tuple[WrittenRow, ...]


def collide(
    schedule: Iterable[tuple[str, Fed | None]],
    *,
    gate: GateClass,
    required: Iterable[str] = ("to", "amount"),
    shared: bool = True,
) -> Collision:
    """Follow the schedule. A piece of None means: finish, and write the document if ok."""
    turns = _checked(schedule)
    require_callable("gate", gate, "the class itself, as in gate=StreamGate")
    keys, runner = key_list(required), PictureRunner()
    streams = tuple(dict.fromkeys(stream for stream, _ in turns))
    gates: dict[str, Any] = {}
    buffers: dict[str, list[tuple[str, Fed]]] = {}
    steps: list[Turn] = []
    written: list[tuple[str, Answer]] = []

    def take_turn(owner: str, piece: Fed | None) -> Answer | None:
        if owner not in gates:
            gates[owner] = gate(list(keys))
        if piece is None:
            return read_answer(gates[owner].finish())
        gates[owner].feed(piece)
        return None

    for stream, piece in turns:
        owner = "" if shared else stream
        fed = buffers.setdefault(owner, [])
        if any(step.stream == stream and step.result == "raised" for step in steps):
            steps.append(Turn(stream, piece, tuple(fed), "skipped"))
            continue
        run = runner.run(partial(take_turn, owner, piece))
        step = partial(Turn, stream, piece, printed=run.output)
        if run.error:
            steps.append(step(tuple(fed), "raised", run.error))
        elif piece is not None:
            fed.append((stream, piece))
            steps.append(step(tuple(fed), "fed"))
        elif run.value.ok:
            written.append((stream, run.value))
            steps.append(step(tuple(fed), "wrote", run.value.document))
        else:
            steps.append(step(tuple(fed), "refused", run.value.pair))

    sent = {stream: _sent_by(stream, turns) for stream in streams}
    return Collision(streams, tuple(steps), _marked(written, sent))


def _checked(schedule: Iterable[tuple[str, Fed | None]]) -> list[tuple[str, Fed | None]]:
    turns = list(islice(schedule, MAX_STEPS + 1))
    if len(turns) > MAX_STEPS:
        raise ValueError(f"a schedule has at most {MAX_STEPS} steps")
    for turn in turns:
        match turn:
            case (str(), str() | bytes() | None):
                pass
            case _:
                raise TypeError(f"each step is (stream name, piece or None), not {turn!r}")
    return turns


def _sent_by(stream: str, turns: list[tuple[str, Fed | None]]) -> set[str | None]:
    """The documents that a stream sent: one for each run of pieces up to a finish."""
    texts = [b""]
    for name, piece in turns:
        if name == stream and piece is None:
            texts.append(b"")
        elif name == stream and piece:
            texts[-1] += piece.encode("utf-8", "replace") if isinstance(piece, str) else piece
    return set().union(*(whole_documents(text) or () for text in [*texts, b"".join(texts)]))


def _marked(
    written: list[tuple[str, Answer]], sent: dict[str, set[str | None]]
) -> tuple[WrittenRow, ...]:
    rows: list[WrittenRow] = []
    seen: set[str | None] = set()
    for stream, answer in written:
        mark: Mark = "wrong"
        if answer.canonical in seen and any(answer.canonical in each for each in sent.values()):
            mark = "duplicate"
        elif answer.canonical in sent[stream]:
            mark = "right"
        seen.add(answer.canonical)
        rows.append(WrittenRow(stream, answer.document, mark))
    return tuple(rows)
