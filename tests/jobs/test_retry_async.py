"""The async runner decides as the sync one does, and cancelling it is an abort."""

import asyncio
import inspect
from contextlib import AsyncExitStack

import pytest

from harness import StreamGate
from harness.endpoint import PracticeEndpoint
from harness.endpoint.practice.server import Handler
from harness.jobs import (
    Ledger,
    StopButton,
    run_units,
    run_with_retries,
    run_with_retries_async,
)
from tests.endpoint.raw import response
from tests.jobs.clients import ASK, ASYNC_CLIENTS, openai_helper_async, openai_stream_async
from tests.jobs.streams import arriving, body, end
from tests.jobs.test_retry import CAUSES, DOC, gate, run
from tests.marks import slow_after


def test_both_forms_take_the_same_arguments():
    def arguments(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert arguments(run_with_retries_async) == arguments(run_with_retries)


@pytest.mark.parametrize("outcome", CAUSES)
def test_each_row_of_the_table_ends_as_it_does_in_sync_code(outcome):
    answer, new_gate = CAUSES[outcome]
    sent, waits = [], []

    async def send(request):
        sent.append(request)
        if isinstance(answer, Exception):
            raise answer
        return arriving([answer], []) if isinstance(answer, bytes) else answer

    async def shrink(request):
        return request // 2

    async def sleep(seconds):
        waits.append(seconds)

    result = asyncio.run(run_with_retries_async(send, 8, new_gate, shrink=shrink, sleep=sleep))
    expected, sent_then, waits_then = run(answer, new_gate=new_gate, shrink=lambda n: n // 2)
    assert (result.why, result.verdict, sent) == (expected.why, expected.verdict, sent_then)
    assert (result.outcome, len(waits)) == (outcome, len(waits_then))


@pytest.mark.parametrize("at", range(4))
@pytest.mark.parametrize("how", ["cancel", "stop"])
def test_an_abort_anywhere_closes_the_stream_and_commits_nothing(how, at, tmp_path):
    log, stop, ledger, only = [], StopButton(), Ledger(tmp_path / "ledger"), gate()

    async def abort():  # It never waits, so a cancel has no await to arrive at.
        stop.press() if how == "stop" else asyncio.current_task().cancel()
        return b""

    pieces = [body('{"a": ', None), body("1}", None), end("stop")]
    source = arriving([*pieces[:at], abort, *pieces[at:]], log)
    running = run_with_retries_async(lambda _: source, 8, lambda: only, stop=stop, ledger=ledger)
    if how == "stop":
        assert asyncio.run(running).outcome == "aborted"
    else:
        with pytest.raises(asyncio.CancelledError):
            asyncio.run(running)
    assert (log, only.finish().status) == (["closed"], "aborted")
    assert [row.outcome for row in ledger.rows()] == ["aborted"]


@pytest.mark.parametrize("client", slow_after(2, ASYNC_CLIENTS), ids=lambda client: client.__name__)
def test_a_cancel_hangs_up_on_a_stalled_stream(client, monkeypatch):
    async def main(url):
        fed, loop, hung_up = asyncio.Event(), asyncio.get_running_loop(), asyncio.Event()
        finish = Handler.finish
        monkeypatch.setattr(
            Handler, "finish", lambda it: (loop.call_soon_threadsafe(hung_up.set), finish(it))
        )

        class Watching(StreamGate):
            def feed(self, piece):
                fed.set()

        async with AsyncExitStack() as stack, asyncio.timeout(60):
            send = await client(url, stack)
            task = asyncio.create_task(run_with_retries_async(send, ASK, lambda: Watching([])))
            await fed.wait()
            assert not hung_up.is_set()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await hung_up.wait()  # while the client is still open

    with PracticeEndpoint(faults=["stall"]) as endpoint:
        asyncio.run(main(endpoint.url))
        assert len(endpoint.requests) == 1


@pytest.mark.parametrize("answer", [[], [response(b": hello\n", end=False)]], ids=["head", "body"])
def test_stop_from_another_thread_ends_a_wait_for_the_server(provider, answer):
    server, stop = provider(*answer, 120.0), StopButton()

    async def main():
        async with AsyncExitStack() as stack, asyncio.timeout(60):
            send = await openai_stream_async(server.url, stack)
            task = asyncio.create_task(run_with_retries_async(send, ASK, gate, stop=stop))
            while not server.requests:
                await asyncio.sleep(0.05)
            await asyncio.to_thread(stop.press)
            return await task

    assert [row.outcome for row in asyncio.run(main()).attempts] == ["aborted"]


def test_stop_ends_an_hour_of_backoff_and_the_loop_runs_meanwhile():
    stop = StopButton()

    async def main():
        asyncio.get_running_loop().call_later(0.05, stop.press)
        options = {"backoff": 3600, "max_wait": 3600, "stop": stop}
        return await asyncio.wait_for(run_with_retries_async(lambda _: b"", 8, gate, **options), 60)

    assert asyncio.run(main()).outcome == "aborted"


def test_the_callers_timeout_is_not_taken_for_a_cut_and_retried():
    log = []

    async def main():
        async with asyncio.timeout(0.05):
            await run_with_retries_async(lambda _: arriving([asyncio.Event().wait], log), 8, gate)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert log == ["closed"]


def test_a_bug_is_raised_and_the_stream_is_closed():
    log = []
    with pytest.raises(TypeError, match="not int"):
        asyncio.run(run_with_retries_async(lambda _: arriving(["a", 5], log), 8, gate))
    assert log == ["closed"]


async def a_coroutine(_):
    pytest.fail("It must not run.")


async def a_generator(_):
    yield DOC


class AnObject:
    async def __call__(self, _):
        pytest.fail("It must not run.")


ASYNC = [
    a_coroutine,
    a_generator,
    AnObject(),
    lambda it: a_coroutine(it),
    lambda it: a_generator(it),
]


@pytest.mark.parametrize("function", ASYNC)
def test_sync_code_refuses_what_it_would_never_await(function, tmp_path):
    with pytest.raises(TypeError, match="run_with_retries_async"):
        run_with_retries(function, 8, gate)
    with pytest.raises(TypeError, match="run_with_retries_async"):
        run(body(DOC, "length"), shrink=function)
    with pytest.raises(TypeError, match="run_with_retries_async"):
        run_with_retries(lambda _: b"", 8, gate, sleep=function)
    with pytest.raises(TypeError, match="is async"):
        run_units([1], function, tmp_path / "state")
    assert run_units([1], str, tmp_path / "state") == ["1"]


@pytest.mark.parametrize("client", [openai_stream_async, openai_helper_async])
def test_the_sync_runner_refuses_an_async_client_before_anything_is_sent(client):
    async def main(url):
        async with AsyncExitStack() as stack:
            with pytest.raises(TypeError, match="run_with_retries_async"):
                run_with_retries(await client(url, stack), ASK, gate)

    with PracticeEndpoint() as endpoint:
        asyncio.run(main(endpoint.url))
    assert not endpoint.requests


def test_a_rule_that_returns_a_coroutine_commits_nothing():
    result, _, _ = run(body(DOC), new_gate=lambda: StreamGate([], rules=[ASYNC[3]]))
    assert (result.outcome, "cannot be async" in result.why) == ("invalid", True)
