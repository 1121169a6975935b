"""Async consumers: whose loop they run on, cancellation, and work left in the background."""

import asyncio
import json
import queue
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx2
import pytest

from harness.testing import (
    assert_safe_to_stop,
    assert_safe_to_stop_async,
    model,
    stop_report,
    waiting,
)
from harness.wire import read_reply
from tests.testing.consumers import misses, report, safe, stop_in

SMALL = '{"é": 12}'


async def pieces(base_url):
    async with (
        httpx2.AsyncClient(verify=False) as client,
        client.stream("POST", f"{base_url}/chat/completions", json={"stream": True}) as response,
    ):
        async for piece in response.aiter_raw():
            yield piece


async def finished_text(base_url):
    reply = read_reply(b"".join([piece async for piece in pieces(base_url)]))
    return reply.text if reply.ending == "complete" else None


class TestOurOwnLoop:
    @staticmethod
    async def read(base_url):
        async with httpx2.AsyncClient(verify=False) as client:
            response = await client.post(f"{base_url}/chat/completions", json={"stream": True})
        return read_reply(response.content)

    async def careful(self, base_url):
        self.loops.add(asyncio.get_running_loop())
        reply = await self.read(base_url)
        return reply.text if reply.ending == "complete" else None

    async def careless(self, base_url):
        return json.loads((await self.read(base_url)).text)

    def sweep_both(self):
        self.loops = set()
        assert_safe_to_stop(self.careful, "ab")
        assert [loop.is_closed() for loop in self.loops] == [True]
        assert stop_in(report(lambda url: self.careless(url), SMALL)).startswith("cap")

    def test_from_plain_code(self):
        self.sweep_both()

    def test_from_a_running_loop_as_in_a_notebook(self):
        async def cell():
            self.sweep_both()

        asyncio.run(cell())


class TestTheCallersLoop:
    def test_runs_the_consumer_and_observe_with_what_belongs_to_it(self):
        async def test(db):
            loops = set()

            async def handler(base_url):
                loops.add(asyncio.get_running_loop())
                db.execute("insert into log values ('the question')")
                if text := await finished_text(base_url):
                    db.execute("insert into log values (?)", [text])

            async def rows():
                loops.add(asyncio.get_running_loop())
                await asyncio.sleep(0)
                return db.execute("select * from log").fetchall()

            await assert_safe_to_stop_async(handler, "ab", observe=rows)
            assert loops == {asyncio.get_running_loop()}
            assert asyncio.all_tasks() == {asyncio.current_task()}

        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("create table log (text)")
            asyncio.run(test(db))

    def test_a_failure_prints_a_call_to_await(self):
        async def careless(base_url):
            return await finished_text(base_url) or "wrong"

        with pytest.raises(AssertionError, match=r"await assert_safe_to_stop_async\(careless, "):
            asyncio.run(assert_safe_to_stop_async(careless, "ab"))

    def test_cancelling_the_sweep_cancels_the_consumer(self):
        async def test():
            began = asyncio.Event()

            async def waits(base_url):
                began.set()
                await asyncio.Event().wait()

            sweep = asyncio.create_task(assert_safe_to_stop_async(waits, "ab"))
            await began.wait()
            sweep.cancel()
            await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
            assert sweep.cancelled()

        asyncio.run(test())

    def test_what_is_no_refusal_reaches_the_caller(self):
        async def fails(base_url):
            pytest.fail("from inside")

        with pytest.raises(pytest.fail.Exception, match="from inside"):
            asyncio.run(assert_safe_to_stop_async(fails, "ab"))


class TestCancellation:
    @pytest.mark.parametrize("pause", [0, 0.002])
    def test_comes_after_each_event_even_for_a_slow_reader(self, pause):
        rows = []

        async def saves_when_cancelled(base_url):
            body = b""
            try:
                async for piece in pieces(base_url):
                    body += piece
                    await asyncio.sleep(pause)
            except asyncio.CancelledError:
                rows.append(read_reply(body).text)
                raise
            if (reply := read_reply(body)).ending == "complete":
                rows.append(reply.text)

        found = stop_report(saves_when_cancelled, "123", observe=lambda: rows)
        cancels = [each for each in found.outcomes if each.stop.fault.kind == "cancel"]
        assert [each.stop.delivered for each in cancels] == [0, 0, 1, 2, 3, 3, 3]
        assert {each.stop.fault.kind for each in found.outcomes if each.failure} == {"cancel"}
        assert {"1", "12"} & set(rows)

    def test_is_left_out_and_named_if_the_consumer_blocks_its_loop(self, monkeypatch):
        async def blocks(base_url):
            return safe(base_url)

        monkeypatch.setattr(model, "LONGEST_HOLD", 0.05)
        found = stop_report(blocks, "ab")
        assert found
        assert "blocks its event loop" in str(found)

    def test_a_generator_that_an_exception_left_open_writes_in_its_own_run(self):
        rows = []

        def route(base_url):
            text = misses("cut", base_url)
            try:
                yield text
            finally:
                if text:
                    rows.append(text)

        def browser(base_url):
            stream = route(base_url)
            if next(stream) != "ab":
                raise RuntimeError("the page was closed")

        assert "wrote       ['a']" in report(browser, "ab", observe=lambda: rows)


class TestBackgroundWrites:
    @pytest.fixture(params=["thread", "timer", "pool", "queue", "task", "task queue", "executor"])
    def later(self, request):
        """A way to run a job soon, whether it needs a loop, and the list that jobs write to."""
        rows, jobs, tasks, lines = [], queue.Queue(), [], []

        def write(text):
            time.sleep(0.01)
            rows.append(text)

        async def write_async(text):
            await asyncio.sleep(0.01)
            rows.append(text)

        async def serve(line):
            while True:
                await write_async(await line.get())

        def to_task_queue(text):
            if not lines:
                lines.append(asyncio.Queue())
                tasks.append(asyncio.create_task(serve(lines[0])))
            lines[0].put_nowait(text)

        worker = threading.Thread(target=lambda: [write(text) for text in iter(jobs.get, None)])
        worker.start()
        with ThreadPoolExecutor(1) as pool:
            ways = {
                "thread": lambda text: threading.Thread(target=write, args=[text]).start(),
                "timer": lambda text: threading.Timer(0.01, rows.append, [text]).start(),
                "pool": lambda text: pool.submit(write, text),
                "queue": jobs.put,
                "task": lambda text: tasks.append(asyncio.create_task(write_async(text))),
                "task queue": to_task_queue,
                "executor": lambda text: asyncio.get_running_loop().run_in_executor(
                    None, write, text
                ),
            }
            yield ways[request.param], request.param.startswith(("task", "executor")), rows
        jobs.put(None)
        worker.join()

    @pytest.mark.slow
    @pytest.mark.parametrize("unsafe", [False, True])
    def test_are_waited_for(self, later, unsafe):
        hand_over, needs_loop, rows = later

        def consumer(base_url):
            if text := misses("length", base_url) if unsafe else safe(base_url):
                hand_over(text)

        async def async_consumer(base_url):
            reply = read_reply(b"".join([piece async for piece in pieces(base_url)]))
            if reply.text and reply.ending in ("complete", "length" if unsafe else None):
                hand_over(reply.text)

        swept = async_consumer if needs_loop else consumer
        if unsafe:
            assert stop_in(report(swept, "ab", observe=lambda: rows)) == "cap@1"
        else:
            assert_safe_to_stop(swept, "ab", observe=lambda: rows)

    def test_a_pool_whose_private_names_have_changed_is_given_time_instead(self):
        rows = []

        def consumer(base_url):
            if text := misses("length", base_url):
                pool.submit(lambda: time.sleep(0.01) or rows.append(text))

        with ThreadPoolExecutor(1) as pool:
            idle = pool._idle_semaphore
            pool._idle_semaphore = SimpleNamespace(acquire=idle.acquire, release=idle.release)
            assert "wrote       ['a']" in report(consumer, "ab", observe=rows.copy, only="cap@1")

    def test_a_task_that_never_ends_is_waited_for_once_and_named(self, monkeypatch):
        rows, tasks = [], []

        async def heartbeat():
            await asyncio.Event().wait()

        async def consumer(base_url):
            tasks.append(asyncio.create_task(heartbeat()))
            if text := await finished_text(base_url):
                rows.append(text)

        monkeypatch.setattr(waiting, "PATIENCE", 0.2)
        found = stop_report(consumer, "a", observe=lambda: rows)
        assert found
        assert "heartbeat ran in the background" in str(found)
