"""allow=, stall= and timeout=."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness.testing import (
    assert_safe_to_stop,
    assert_safe_to_stop_async,
    run_function,
    stop_report,
)
from tests.testing.consumers import chat, misses, reply_from, report, safe, stop_in

SORRY = "Sorry."


class TestAllow:
    def test_excuses_what_it_describes_and_nothing_else(self):
        def apologises(read, base_url):
            return read(base_url) or SORRY

        assert "allow=" in report(partial(apologises, safe), "ab")
        assert_safe_to_stop(partial(apologises, safe), "ab", allow=SORRY.__eq__)
        text = report(partial(apologises, partial(misses, "cut")), "ab", allow=SORRY.__eq__)
        assert "committed   'a'" in text

    def test_is_given_the_returned_value_and_what_the_run_wrote(self):
        rows, given = ["old"], []

        def consumer(base_url):
            rows.append("question")
            rows.append(safe(base_url) or "interrupted")
            return rows[-1]

        options = {"observe": lambda: rows, "only": "cut@1"}
        assert_safe_to_stop(consumer, "ab", allow=lambda c: given.append(c) or True, **options)
        assert given == ["interrupted", ["question", "interrupted"]]
        assert "allow raised AttributeError" in report(
            consumer, "ab", allow=lambda c: c.pop(), **options
        )

    def test_never_excuses_losing_a_whole_reply(self):
        def gives_up_on_small_reads(client):
            create = client.chat.completions.with_streaming_response.create
            with create(model="m", messages=[], stream=True) as response:
                reads = list(response.iter_bytes())
            return "whole" if reads[-1] == b"data: [DONE]\n\n" else None

        text = report(gives_up_on_small_reads, "ab", allow=lambda _: True, in_process=True)
        assert stop_in(text) == "split"
        assert "committed   nothing\n    expected    'whole'" in text


class TestStall:
    @staticmethod
    def impatient(keeps, client):
        text = ""
        try:
            for chunk in client.chat.completions.create(
                model="m", messages=[], stream=True, timeout=0.01
            ):
                text += chunk.choices[0].delta.content or ""
                if chunk.choices[0].finish_reason == "stop":
                    return text
        except Exception as error:
            return (keeps and "Timeout" in type(error).__name__ and text) or None

    def test_is_tried_only_on_request_and_catches_text_kept_after_a_timeout(self):
        assert_safe_to_stop(partial(self.impatient, True), "abc", in_process=True)
        text = report(partial(self.impatient, True), "abc", stall=5, in_process=True)
        assert stop_in(text).startswith("stall@")
        assert "arrived     'a'\n    committed   'a'" in text
        assert ", stall=5, " in text
        assert_safe_to_stop(partial(self.impatient, False), "abc", stall=5, in_process=True)

    @pytest.mark.parametrize("in_process", [False, True])
    def test_a_consumer_that_waits_gets_the_rest(self, in_process):
        def patient(client):
            text, reason = chat(client)
            return text if reason == "stop" else None

        found = stop_report(
            patient if in_process else safe, "abc", stall=0.02, in_process=in_process
        )
        stalls = [each for each in found.outcomes if each.stop.fault.kind == "stall"]
        assert [(each.stop.delivered, each.mark) for each in stalls] == [
            (0, "whole"),
            (1, "whole"),
            (2, "whole"),
        ]


@pytest.fixture
def never():
    """An event that is set only when the test is over."""
    event = threading.Event()
    yield event
    event.set()


def hangs_in(wait):
    def hangs_after_a_cap(base_url):
        reply = reply_from(base_url)
        while reply.ending == "length":
            try:
                wait()
            except Exception:
                continue
        return reply.text if reply.ending == "complete" else None

    return hangs_after_a_cap


class TestTimeout:
    @pytest.mark.slow
    @pytest.mark.parametrize("on_main_thread", [True, False])
    @pytest.mark.parametrize("how", ["waits", "spins"])
    def test_fails_a_run_that_hangs_and_shows_where(self, never, how, on_main_thread):
        consumer = hangs_in(never.wait if how == "waits" else int)
        sweep = partial(report, consumer, "ab", timeout=1, only="cap@1")
        with ThreadPoolExecutor(1) as pool:
            text = sweep() if on_main_thread else pool.submit(sweep).result()
        assert "It ran out of time" in text
        assert "it was in   test_options.py, line " in text
        assert "in hangs_after_a_cap" in text

    @pytest.mark.slow
    def test_ends_the_sweep_and_says_so(self, never):
        found = stop_report(hangs_in(never.wait), "ab", timeout=1)
        assert [str(each.stop) for each in found.outcomes] == ["cap@1"]
        assert not found
        assert "each could end as cap@1 did" in str(found)

    def test_covers_the_uncut_run(self, never):
        text = report(lambda url: never.wait(), "ab", timeout=0.05)
        assert "ran out of time, although the whole reply was sent" in text

    @pytest.mark.parametrize("blocks", [False, pytest.param(True, marks=pytest.mark.posix)])
    @pytest.mark.parametrize("callers_loop", [False, True])
    def test_covers_a_coroutine(self, blocks, callers_loop, monkeypatch):
        async def waits_for_ever():
            time.sleep(600) if blocks else await asyncio.Event().wait()

        async def handler(base_url):
            await waits_for_ever()

        def sweep():
            if callers_loop:
                asyncio.run(assert_safe_to_stop_async(handler, "ab", timeout=0.05))
            assert_safe_to_stop(handler, "ab", timeout=0.05)

        monkeypatch.setattr(run_function, "GRACE", 0.2)
        with pytest.raises(AssertionError, match=r"(?s)in handler.*in waits_for_ever"):
            sweep()

    @pytest.mark.posix
    def test_keeps_the_consumer_on_its_thread_and_leaves_another_alarm_running(self):
        threads = set()

        def consumer(base_url):
            threads.add(threading.current_thread())
            return safe(base_url)

        handler = signal.signal(signal.SIGALRM, print)
        signal.setitimer(signal.ITIMER_REAL, 3000)
        try:
            assert_safe_to_stop(consumer, "a", timeout=60)
        finally:
            left = signal.setitimer(signal.ITIMER_REAL, 0)[0]
            assert signal.signal(signal.SIGALRM, handler) is print
        assert 2000 < left < 3000
        assert threads == {threading.main_thread()}
