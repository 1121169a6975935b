"""The room under a large class, and what joining costs a check: `python benchmarks/room.py`.

It needs the contributors' tools, and Chromium on PATH. The server, the students and the browser
all run on this machine.
"""

import asyncio
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from random import Random
from statistics import median, quantiles

import psutil
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import start_new_kernel
from playwright.async_api import async_playwright
from tornado.httpclient import AsyncHTTPClient

from harness.lessons.checking.report import Report, State
from harness.lessons.plan import SLOTS
from harness.notebook.answers import solution_source
from harness.notebook.outline import TASKS, material
from harness.room.student.attendance import Attendance
from harness.room.student.installed import HEAD_START

CLASSES = (25, 500)
BETWEEN_CHECKS = (3, 9)  # seconds: about twenty times a real student's pace
CHECKS = 200
# Notes when the helpers' page first shows each student with each row of marks.
WATCH = """window.seen = {};
new MutationObserver(() => {
  for (const row of document.querySelectorAll("#everyone li")) seen[row.textContent] ??= Date.now();
}).observe(document.getElementById("everyone"), { childList: true });"""


@contextmanager
def room(folder: Path) -> Iterator[tuple[str, str, psutil.Process]]:
    """The join link, the board's link, and the server."""
    command = [sys.executable, "-m", "harness", "room", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8") as server:
        assert server.stdout
        try:
            join, board = (server.stdout.readline().split()[1] for _ in range(2))
            yield join, board, psutil.Process(server.pid)
        finally:
            server.terminate()


class Storage(dict[str, str | None]):
    def put(self, key: str, text: str | None) -> None:
        self[key] = text


class Sender:
    """As a notebook's, but 500 of them fit in one process."""

    def __init__(self, attendance: Attendance) -> None:
        self.attendance = attendance
        self.task: asyncio.Task[None] | None = None

    def wake(self) -> None:
        if self.task is None or self.task.done():
            self.task = asyncio.create_task(self.run())

    def wait(self, seconds: float) -> None:
        pass

    async def run(self) -> None:
        await asyncio.sleep(HEAD_START)
        while outgoing := self.attendance.next_message():
            body, client = json.dumps(asdict(outgoing[1])), AsyncHTTPClient()
            reply = await client.fetch(outgoing[0].link, method="POST", body=body)
            await asyncio.sleep(self.attendance.answered(*outgoing, reply.body) + HEAD_START)


async def student(link: str, name: str, happened: dict[str, float]) -> None:
    """Join within the first two seconds, and then fail and pass each task."""
    random, attendance, marks = Random(name), Attendance(Storage(), Sender), ["○"] * len(SLOTS)
    steps: tuple[tuple[State, str], ...] = (("failed", "✗"), ("passed", "✓"))
    await asyncio.sleep(random.uniform(0, 2))
    happened[name + "".join(marks)] = time.time()
    attendance.join(link, name, {})
    for place, task in enumerate(SLOTS):
        for state, marks[place] in steps:
            await asyncio.sleep(random.uniform(*BETWEEN_CHECKS))
            happened[name + "".join(marks)] = time.time()
            attendance.checked(Report(task, None, state, 0, 1))
    await asyncio.sleep(3)


async def run_class(size: int, folder: Path) -> float:
    AsyncHTTPClient.configure(None, max_clients=size)
    happened: dict[str, float] = {}
    with room(folder) as (join, board, server):
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page, projector = await browser.new_page(), await browser.new_page()
            await page.goto(board)
            await projector.goto(await page.evaluate("projector.href"))
            await page.evaluate(WATCH)
            everyone = asyncio.gather(*(student(join, f"S{n}", happened) for n in range(size)))
            peak, start = 0, time.time()
            while not (await asyncio.wait([everyone], timeout=0.2))[0]:
                peak = max(peak, server.memory_info().rss)
            await everyone
            busy = sum(server.cpu_times()[:2]) / (time.time() - start)
            seen = await page.evaluate("seen")
    # An event that the page never showed counts as endless.
    delays = [seen.get(event, float("inf")) / 1000 - at for event, at in happened.items()]
    high: float = quantiles(delays, n=20)[-1]
    print(
        f"{size:>4} students, {len(delays):>6} events: median {median(delays):.2f} s,"
        f" 95% {high:.2f} s, worst {max(delays):.2f} s; {peak / 1e6:.0f} MB, {busy:.0%} of a core"
    )
    return high


def milliseconds(kernel: BlockingKernelClient, code: str) -> float:
    """As the notebook sees it: from sending the cell until all its output has come."""
    start = time.perf_counter()
    reply = kernel.execute_interactive(code, output_hook=lambda _: None, timeout=60)
    assert reply["content"]["status"] == "ok", reply["content"]
    return 1000 * (time.perf_counter() - start)


def cost_of_joining(folder: Path) -> None:
    with ExitStack() as stack:
        join, *_ = stack.enter_context(room(folder))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        dead = stack.enter_context(socket.socket())
        dead.bind(("127.0.0.1", 0))
        links = {"not joined": "", "a live room": join} | {
            name: re.sub(r":\d+/", f":{each.getsockname()[1]}/", join)
            for name, each in (("a silent room", silent), ("a dead room", dead))
        }
        kernels = {}
        for name, link in links.items():
            work = shutil.copytree(material("notebooks"), folder / name)
            manager, kernels[name] = start_new_kernel(cwd=work)
            stack.callback(partial(manager.shutdown_kernel, now=True))
            joining = f"join({link!r}, 'Ada')" if link else ""
            setup = ["from harness.classroom import *", solution_source(TASKS["replay"]), joining]
            milliseconds(kernels[name], "\n".join(setup))
        times: dict[str, list[float]] = {name: [] for name in kernels}
        for _ in range(CHECKS):
            for name, kernel in kernels.items():
                times[name].append(milliseconds(kernel, "check('replay')"))
                time.sleep(0.1)  # So each kernel has sent its last message before its next check.
    bare = median(times["not joined"])
    for name, each in times.items():
        print(
            f"A check, {name:<14}: median {median(each):.1f} ms ({median(each) - bare:+.1f} ms,"
            f" {median(each) / bare:.2f}x), 95% {quantiles(each, n=20)[-1]:.1f} ms"
        )


def main() -> None:
    highs = []
    for size in CLASSES:
        with tempfile.TemporaryDirectory() as folder:
            highs.append(asyncio.run(run_class(size, Path(folder))))
    print(f"The larger class waits {highs[1] / highs[0]:.1f}x as long, at the 95th percentile.")
    with tempfile.TemporaryDirectory() as folder:
        cost_of_joining(Path(folder))


if __name__ == "__main__":
    main()
