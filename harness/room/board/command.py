"""The `room` command: run the board until Ctrl-C, with real students or made-up ones.

Those are for rehearsal. Their pace and mistakes are guesses, and measure nothing.
"""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from random import Random
from socket import AF_INET, AF_INET6, socket
from urllib.parse import urlsplit

import psutil
from tornado.netutil import bind_sockets

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.plan import ASKS, SLOTS
from harness.lessons.predictions import QUESTIONS
from harness.room.board.drawing import Pages
from harness.room.board.facts import Room
from harness.room.board.file import RoomFile
from harness.room.board.server import LimitedServer, application
from harness.room.records import HELP, JOINED, VERSION, Message, Record, task_key, vote_key

PORT = 8643
VIRTUAL = re.compile(r"(?i)docker|br-|bridge|veth|virbr|vmnet|vmware|vbox|virtualbox|u?tun|wg|tail")
SPEED = 10  # so that the 90 minutes take 9
SLOWER = 1.15  # than the plan, so that there is something to drop
ANIMALS = """Badger Crane Dingo Egret Ferret Gecko Heron Ibis Jackal Koala Lemur Marten Newt Otter
Puffin Quail Raven Stoat Tapir Urchin Vole Wren Yak Zebra"""


def room(
    host: str, port: int | None, file: Path, *, url: str | None, site: Path | None, simulate: bool
) -> int:
    if url is not None and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise ValueError("--url is the proxy's address, such as https://example.org/room")
    if site is not None and not (site / "lab" / "index.html").is_file():
        raise ValueError(f"There is no browser edition in {site}. The command `site` builds one.")
    start, speed = time.time(), SPEED if simulate else 1
    with closing(RoomFile(None if simulate else file)) as kept, suppress(KeyboardInterrupt):
        links = kept.room.links  # The port is part of them, so a room keeps its port.
        sockets = _listen(host, port or links.port or (PORT if port is None else 0))
        address, links.port = sockets[0].getsockname()[:2]
        here, *others = (f"http://{each}:{links.port}" for each in _addresses(host))
        base, code = (url or here).rstrip("/"), f"{links.code[:4]}-{links.code[4:]}"
        join, board = f"{base}/{code}", base
        notes = ["The board shows names, so give its link only to helpers."]
        if url:
            notes.append(f"Have the proxy pass {base} on to {here}")
            notes.append(f"Without the proxy, the join link is {here}/{code}")
        elif ip_address(address).is_loopback:
            notes.append("Only this machine can reach it. For your network, add --host 0.0.0.0")
        else:  # The instructor's own link stays off the network.
            sockets += _listen("127.0.0.1", links.port) if address != "0.0.0.0" else []
            board = f"http://127.0.0.1:{links.port}"
            notes.append(f"On other devices, and not encrypted, it is {base}/board/{links.board}")
            if others:
                notes.append(f"If nobody can reach {base}, use {' or '.join(others)} in the links.")
        if kept.room.lesson.is_over(start):
            notes.append("The last class is over. On the board, begin a new one, or go on with it.")
        if simulate:
            notes.append(f"This class is simulated, at {SPEED} times the speed. Nothing is kept.")
        else:
            notes.append(f"The room is kept in {file.resolve()}")
        kept.save()
        pages = Pages(kept, lambda: start + speed * (time.time() - start), join, site, simulate)
        banner = [f"Join: {join}", f"Board: {board}/board/{links.board}", "", *notes]
        # Tornado's own kind of loop. With Windows' default, Ctrl-C can print a traceback.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_serve(pages, sockets, urlsplit(base).path, banner))
    return 0


async def _serve(pages: Pages, sockets: list[socket], prefix: str, banner: list[str]) -> None:
    server, kept, said = LimitedServer(application(pages, prefix)), pages.file, ""
    server.add_sockets(sockets)
    print(*banner, "Ctrl-C stops it.", sep="\n", flush=True)
    try:
        while True:  # Short waits also let Ctrl-C through on Windows.
            if pages.simulated:
                play(kept.room, pages.clock())
            if kept.failure or not kept.is_in_place():
                kept.save()
            if said != pages.trouble:
                with suppress(OSError):  # This may be going to a log on the same full disk.
                    print((said := pages.trouble) or "The room's file is in order.", flush=True)
            await asyncio.sleep(0.2)
    finally:
        server.stop()
        await server.close_all_connections()


def _listen(host: str, port: int) -> list[socket]:
    try:
        return bind_sockets(port, host, backlog=1024)
    except (OSError, UnicodeError) as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}."
            " Give another --port, or a --host that is an address of this machine."
        ) from None


def _addresses(host: str) -> list[str]:
    """Those by which the server can be reached, with the likeliest first."""
    if host not in ("0.0.0.0", "::"):
        return [f"[{host}]" if ":" in host else host]
    family, status = AF_INET6 if ":" in host else AF_INET, psutil.net_if_stats()
    found = sorted(
        (bool(VIRTUAL.match(name)), each.address)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == family and name in status and status[name].isup
        if not (ip_address(each.address).is_loopback or ip_address(each.address).is_link_local)
    )
    hosts = [address for _, address in found] or ["::1" if ":" in host else "127.0.0.1"]
    return [_addresses(each)[0] for each in hosts]


def play(room: Room, now: float) -> None:
    """Send all that they have done in this class so far. The room ignores what it has already."""
    room.press("start", now)
    start = room.lesson.presses[0].at
    for name in ANIMALS.split():
        for key, record in _student(Random(name), start):
            if record.at <= now:
                room.take(name, Message(VERSION, "", f"Sim {name}", now, {key: record}), now)


def _student(random: Random, start: float) -> Iterator[tuple[str, Record]]:
    pace = random.lognormvariate(0, 0.25)
    yield JOINED, Record(start, start)
    for task, slot in SLOTS.items():
        at, end = (start + 60 * SLOWER * minute for minute in slot)
        if question := ASKS.get(task):
            yield vote_key(question), Record(at, at, random.choice(QUESTIONS[question].letters))
        codes = [code for code in MISCONCEPTIONS if code.startswith(f"{task}.")] or [""]
        mistake = codes[min(int(random.expovariate(0.8)), len(codes) - 1)]
        fails, record = random.choice((0, 0, 0, 1, 1, 1, 2, 2, 3, 5)), Record()
        gap = pace * (end - at) * (0.6 + 0.1 * fails) / (fails + 1)
        for tried in range(fails + 1):
            if (at := at + gap) > end:  # The others have gone on, and so does this one.
                break
            record = record.failed(mistake) if tried < fails else record.done("passed", at)
            yield task_key(task), replace(record, at=at, hints=min(tried, 2))
            if tried == 2 < fails and random.random() < 0.5:
                yield HELP, Record(at, result="asked")
                yield HELP, Record(at + 120, result="withdrawn")
