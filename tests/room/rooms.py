"""Runs `half-sentence room`, and talks to it as a student's notebook or a helper's phone does."""

import contextlib
import html
import json
import re
import secrets
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode, urljoin, urlsplit

from harness.room.records import JOINED, Record
from harness.room.student.attendance import Attendance
from harness.room.student.installed import FileStorage
from harness.room.student.panel import Panel
from tests.processes import descendants, is_gone, running, wait_for

ROOT = Path(__file__).resolve().parents[2]
OVERSHOOT = "replay.overshoot"
STORED = b'{"room": "stored", "waiting": true}'


def fetch(url, body=None, headers=None):
    """The status and the text. With a body, it is a POST."""
    parts = urlsplit(url)
    with contextlib.closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", parts.path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode("utf-8")


def words(markup, part=None):
    """What a page says, or the part of it with this id."""
    markup = re.sub(r"(?s)<(style|script)>.*?</\1>", "", markup)
    if part:
        markup = re.search(rf'(?s)<section id="{part}".*?</section>', markup)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@dataclass
class RunningRoom:
    join: str
    board: str
    process: subprocess.Popen
    log: Path

    @property
    def without_proxy(self):
        return re.search(r"the join link is (\S+)", self.log.read_text(encoding="utf-8"))[1]

    def at(self, path):
        return self.join.rpartition("/")[0] + path

    @property
    def screen(self):
        return urljoin(self.board, re.search(r'href="(../screen/\w+)"', fetch(self.board)[1])[1])

    def shows(self, text, part=None, *, shown=True):
        wait_for(lambda: (text in words(fetch(self.board)[1], part)) == shown, 60)

    def kill(self):
        """On Windows, the process is only the launcher of the Python that serves."""
        family = descendants(self.process)
        for member in (*family, self.process):
            member.kill()
        self.process.wait()
        wait_for(lambda: all(map(is_gone, family)))

    def button(self, verb):
        """What the board's first such button sends."""
        return re.search(rf'value="({verb}[^"]*)"', fetch(self.board)[1])[1]

    def press(self, action, url=None):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return fetch(url or self.board, urlencode({"do": action}), form)[0]


@contextlib.contextmanager
def running_room(folder, *options, port=0):
    log = folder / f"room-{secrets.token_hex(4)}.log"
    command = [sys.executable, "-m", "harness", "room", "--port", str(port), *options]
    with running(command, log, cwd=folder, env={"PYTHONPATH": str(ROOT)}) as process:

        def banner():
            said = log.read_text(encoding="utf-8")
            assert process.poll() is None, said
            return "Ctrl-C" in said and said

        links = dict(re.findall(r"(?m)^(Join|Board): (\S+)$", wait_for(banner)))
        yield RunningRoom(links["Join"], links["Board"], process, log)


class Kernel(Attendance):
    """A notebook's side of the room, with the test as its sender."""

    def __init__(self, folder):
        super().__init__(FileStorage(folder), lambda _: SimpleNamespace(wake=lambda: None))

    def sends(self, reply=STORED):
        """The records of its next message, or None if it has none."""
        if not (outgoing := self.next_message()):
            return None
        self.message, self.pause = outgoing[1], self.answered(*outgoing, reply)
        return self.message.records

    def posts(self):
        """Its next message, if it has one, goes to the room."""
        if outgoing := self.next_message():
            reply = fetch(outgoing[0].link, json.dumps(asdict(outgoing[1])))[1]
            self.answered(*outgoing, reply.encode())

    @property
    def status(self):
        return Panel(self).status()


class Sender:
    """Writes messages itself, so that it can also write wrong ones."""

    def __init__(self, link, name):
        self.link, self.name, self.token = link, name, secrets.token_hex()

    def body(self, records=None, **fields):
        now = time.time()
        records = {JOINED: Record(done_at=now)} if records is None else records
        records = {key: asdict(replace(each, at=each.at or now)) for key, each in records.items()}
        message = {"version": 1, "token": self.token, "name": self.name, "now": now}
        return json.dumps(message | {"records": records} | fields)

    def send(self, records=None, **fields):
        status, text = fetch(self.link, self.body(records, **fields))
        return status, json.loads(text)["room"]
