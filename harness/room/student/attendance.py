"""Whether a student is in a room, and what the room has yet to hear.

All of a student's notebooks share one storage, which holds their membership and their records.
A check only writes a record there, and wakes the sender. So it never waits for the network.
"""

import json
import math
import re
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, TypeVar

from harness.lessons.checking.report import Report
from harness.room import records
from harness.room.records import HELP, JOINED, Message, Record, task_key, vote_key
from harness.system.text import digest, escaped, parsed

MEMBERSHIP = "seat"  # the key under which every release has stored it
OFFER = "offer"  # a join link to fill in for the student
LASTS = 24 * 3600  # After that the laptop is elsewhere, and the address is someone else's.
TIMEOUT = 5.0
PAUSE, RETRY = 0.2, 2.0  # seconds after a message that was stored, and after one that was not
LINK = re.compile(rf"(?i)(?:join:?\s+)?(https?://)?([^\s/?#]+(?:/[^\s/?#]+)*/{records.CODE})[/.]?")
POLL = 2.0  # seconds between the messages that ask whether a helper is coming
NO_ANSWER = "The room does not answer."
Stored = TypeVar("Stored")


class Storage(Protocol):
    """Texts by key. None stands for a key that is not there."""

    def get(self, key: str) -> str | None: ...
    def put(self, key: str, text: str | None) -> None: ...


class Sender(Protocol):
    def wake(self) -> None:
        """Start to send `next_message` until there is none, and then `rest`. Return at once."""

    def wait(self, seconds: float) -> None:
        """Where a wait is possible, wait until the room has answered, or has failed to."""


@dataclass(frozen=True)
class Membership:
    link: str
    name: str  # It is empty if the student has left, and the room has yet to hear so.
    secret: str
    until: float

    @property
    def token(self) -> str:
        """Another one for each room, so that one room cannot write as this student in another."""
        code = self.link.rpartition("/")[2].replace("-", "").lower()
        return digest(f"{self.secret} {code}")


class Attendance:
    def __init__(self, storage: Storage, sender: Callable[["Attendance"], Sender]) -> None:
        self.storage, self.sender = storage, sender(self)
        self.problem = ""  # why the last message was not stored
        self.on_change: Callable[[], None] = lambda: None
        self._stored: dict[tuple[Membership, str], float] = {}  # what the room has, since each join
        self.poll_at = math.inf  # when to write even with no news, so as to hear the room's

    @property
    def membership(self) -> Membership | None:
        membership = self._read(MEMBERSHIP, Membership)
        return membership if membership and membership.until > time.time() else None

    @property
    def name(self) -> str:
        """It is empty unless the student is in a room."""
        return membership.name if (membership := self.membership) else ""

    @property
    def call(self) -> str:
        """For help: it is "asked", "withdrawn" or "helped", if they have made one."""
        return self._record(HELP).result if self.name else ""

    def has_arrived(self, key: str) -> bool:
        membership, record = self.membership, self._read(key, Record)
        return bool(membership and record and self._stored.get((membership, key)) == record.at)

    def join(self, link: str, name: str, earlier: Mapping[str, str]) -> None:
        """`earlier` has the results from before joining, by their keys."""
        link, name, now = _checked_link(link), _checked_name(name), time.time()
        old = self._read(MEMBERSHIP, Membership)
        membership = Membership(link, name, old.secret if old else secrets.token_hex(), now + LASTS)
        if not (old and self.membership and old.token == membership.token):
            self._forget(before=math.inf)
        self._write(MEMBERSHIP, membership)
        self.problem = ""
        for key, result in earlier.items():
            if not self._record(key).is_done:
                self._change(key, self._record(key).done(result, records.BEFORE_JOINING))
        self._note(JOINED, lambda _: Record(done_at=now))

    def leave(self) -> None:
        if membership := self._read(MEMBERSHIP, Membership):
            self._write(MEMBERSHIP, replace(membership, name="", until=time.time() + LASTS))
            for key in self._records():
                self.storage.put(key, None)
            self.sender.wake()

    def checked(self, report: Report) -> None:
        if report.passed:
            self._note(task_key(report.task), lambda record: record.done("passed", time.time()))
            if self.call == "helped":
                self.storage.put(HELP, None)
        else:
            mistake = report.state if report.state in records.NOT_BEGUN else report.misconception
            self._note(task_key(report.task), lambda record: record.failed(mistake or ""))

    def hinted(self, task: str) -> None:
        self._note(task_key(task), lambda record: replace(record, hints=record.hints + 1))

    def voted(self, question: str, letter: str) -> None:
        """Only the first vote counts, since a vote shows the answer."""
        self._note(vote_key(question), lambda old: old.done(old.result or letter, time.time()))

    def ask(self, *, asking: bool) -> None:
        self._note(HELP, lambda _: Record(result="asked" if asking else "withdrawn"))

    def next_message(self) -> tuple[Membership, Message] | None:
        if not (membership := self.membership):
            return None
        held = self._records() if membership.name else {}
        new = {key: r for key, r in held.items() if self._stored.get((membership, key)) != r.at}
        if membership.name and not new and time.monotonic() < self.poll_at:
            return None
        return membership, Message(
            records.VERSION, membership.token, membership.name, time.time(), new
        )

    def rest(self) -> float | None:
        """With no message to send: the seconds after which there may be one, even with no wake."""
        return POLL if self.call == "asked" else None

    def answered(self, membership: Membership, message: Message, body: bytes) -> float:
        """Take the reply to a message, and return the seconds to wait before the next one.

        A status of 200 is no proof: the login page of a Wi-Fi network sends that too.
        """
        if membership != self._read(MEMBERSHIP, Membership):
            return 0.0  # The student has joined again, or left, meanwhile.
        reply = parsed(body)
        verdict = reply.get("room") if isinstance(reply, dict) else None
        if verdict in ("stored", "unknown ids"):  # The room will never take the ids that it names.
            for key in message.records if verdict == "stored" else reply["ids"]:
                self._stored[membership, key] = message.records[key].at
            self.problem = ""
            if JOINED in message.records:  # The same link may have a new class.
                self._forget(before=reply.get("since", 0))
            if reply.get("waiting") is False and self.call == "asked" and self.has_arrived(HELP):
                self._write(HELP, replace(self._record(HELP), result="helped"))
            self.poll_at = time.monotonic() + (self.rest() or math.inf)
        else:
            self.problem = escaped(str(reply.get("why"))[:200]) if verdict else NO_ANSWER
        if verdict in ("stored", "refused") and not membership.name:
            self.storage.put(MEMBERSHIP, None)
        elif verdict == "refused":
            self._write(MEMBERSHIP, replace(membership, until=0.0))
        self.on_change()
        return RETRY if self.problem and verdict != "refused" else PAUSE

    def _forget(self, before: float) -> None:
        """Of what was done for another class, keep only the last day's passes and votes."""
        for key, record in self._records().items():
            kept = record.brought() if record.at > time.time() - LASTS else None
            if record.at < before and kept != record:
                self._write(key, kept)

    def _note(self, key: str, change: Callable[[Record], Record]) -> None:
        if self.name:
            self._change(key, change(self._record(key)))
            self.sender.wake()

    def _change(self, key: str, record: Record) -> None:
        """The time always rises, even if the clock is put back, because the newer copy wins."""
        last = max(self._record(key).at, self._record(JOINED).at)
        self._write(key, replace(record, at=max(time.time(), last + 0.001)))

    def _record(self, key: str) -> Record:
        return self._read(key, Record) or Record()

    def _records(self) -> dict[str, Record]:
        return {key: record for key in records.RESULTS if (record := self._read(key, Record))}

    def _read(self, key: str, kind: Callable[..., Stored]) -> Stored | None:
        """What is missing, damaged or from a newer kit counts as not there."""
        try:
            fields = json.loads(self.storage.get(key) or "")
            return kind(**fields) if fields.pop("version") == records.VERSION else None
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    def _write(self, key: str, value: Any) -> None:
        self.storage.put(key, value and json.dumps({"version": records.VERSION, **asdict(value)}))


def _checked_link(typed: str) -> str:
    if not (found := LINK.fullmatch(str(typed).strip())):
        raise ValueError(
            "That is not a join link. Copy all of it from the projector."
            " It looks like http://192.168.1.20:8643/bcdf-2345"
        )
    return (found[1] or "http://").lower() + found[2]


def _checked_name(typed: str) -> str:
    name = records.tidy_name(str(typed)).encode("utf-8", "replace").decode("utf-8")
    if not 0 < len(name) <= records.MAX_NAME:
        raise ValueError(
            f"Give a name of 1 to {records.MAX_NAME} characters, by which a helper can find you."
        )
    return name
