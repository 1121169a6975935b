"""Make a handler from a skeleton, at most one fault, and a seed. skeletons.toml has the format."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from string import Template
from typing import Any, NamedTuple


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


class Attempt(NamedTuple):
    text: str  # what arrives
    ending: str  # a fault of the practice endpoint


Stream = tuple[Attempt, ...]  # Any further attempt is like the last.


@dataclass(frozen=True)
class Fault:
    name: str
    why: str
    witness: list[list[str]]


class PartForm(NamedTuple):
    fault: str  # It is empty if this form has no faulty lines.
    lines: list[str]


@dataclass(frozen=True)
class Skeleton:
    code: str
    dialect: str = "openai-chat"
    tool: str | None = None
    attempts: int = 1
    is_json: bool = False
    is_async: bool = False
    about: str = 'A finished reply has the finish reason `"stop"`, or `"tool_calls"` for a tool.'

    @property
    def parts(self) -> list[list[PartForm]]:
        def form(text: str) -> PartForm:
            fault, *lines = text.splitlines()
            return PartForm(fault.strip(), lines)

        parts = re.split(r"(?m)^@@", "\n" + self.code)
        return [list(map(form, re.split(r"(?m)^or", part))) for part in parts]

    @property
    def faults(self) -> set[str]:
        return {form.fault for part in self.parts for form in part} - {""}


WORDS = _read("words.toml")
FAULTS = {name: Fault(**fields) for name, fields in WORDS["faults"].items()}
SKELETONS = {name: Skeleton(**fields) for name, fields in _read("skeletons.toml").items()}
PAIRS = [(name, fault) for name in SKELETONS for fault in sorted(SKELETONS[name].faults)]


@dataclass(frozen=True)
class Handler:
    """A faulty handler and its safe twin. They have the same length, names and comments."""

    skeleton: Skeleton
    fault: Fault
    words: dict[str, str]  # its service's, and its variables' names
    number: int  # in the reply
    faulty: str
    safe: str

    @property
    def reply(self) -> str:
        return self.saying(self.number)

    def saying(self, number: int) -> str:
        as_json = json.dumps({self.words["field"]: number})
        return as_json if self.skeleton.is_json else f"{self.words['says']} {number}"

    def stream(self, witness: Sequence[Sequence[str]]) -> Stream:
        """A short reply lacks the last digit. If it is JSON, it still parses."""
        texts = {"whole": self.reply, "short": self.saying(self.number // 10)}
        return tuple(Attempt(texts[size], ending) for size, ending in witness)

    @property
    def witness(self) -> Stream:
        return self.stream(self.fault.witness)


def service_for(seed: int) -> dict[str, str]:
    services: list[dict[str, str]] = WORDS["services"]
    return services[seed % len(services)]


def deal(skeleton: str, fault: str, seed: int) -> Handler:
    rng, parts = Random(seed), SKELETONS[skeleton].parts
    having = [(at, form) for at, part in enumerate(parts) for form in part if form.fault == fault]
    forms, (at, faulty) = [rng.choice(part) for part in parts], rng.choice(having)
    forms[at] = faulty
    return assemble(SKELETONS[skeleton], forms, at, seed)


def assemble(skeleton: Skeleton, forms: Sequence[PartForm], faulty: int, seed: int) -> Handler:
    """`forms` has one form of each part, and `faulty` is the index of the one with the fault."""
    rng = Random(f"names {seed}")
    words = service_for(seed) | {
        variable: rng.choice(names) for variable, names in WORDS["variables"].items()
    }

    def source(fault_at: int | None) -> str:
        lines = (
            line[2:]
            for at, form in enumerate(forms)
            for line in form.lines
            if not line.startswith("+" if at == fault_at else "-")
        )
        return Template("\n".join(lines)).substitute(words)

    fault = FAULTS[forms[faulty].fault]
    return Handler(skeleton, fault, words, rng.randrange(120, 1000), source(faulty), source(None))
