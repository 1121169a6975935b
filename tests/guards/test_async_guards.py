"""The async guards decide as the sync ones do, and the sync ones refuse what is async."""

import asyncio
import random
from concurrent.futures import Future
from contextlib import AsyncExitStack, aclosing

import pytest

from harness import StreamGate
from harness.endpoint import PracticeEndpoint
from harness.guards import (
    AsyncToolGate,
    Stopped,
    Tool,
    ToolGate,
    evaluate,
    moderate,
    moderate_async,
    route,
    route_async,
)
from harness.jobs import run_with_retries_async
from harness.wire import Text
from tests.guards.test_moderation import FLAG, PHRASE, split
from tests.guards.test_tools import SCHEMA, WHOLE, reply
from tests.jobs import clients
from tests.jobs.streams import arriving, body, call, end
from tests.jobs.test_retry_async import ASYNC
from tests.wire.bodies import STREAMS


async def flag(text):
    await asyncio.sleep(0)
    return FLAG(text)


def paying(paid):
    async def pay(arguments):
        await asyncio.sleep(0)
        paid.append(arguments["amount"])
        return "receipt"

    return Tool("pay", SCHEMA, pay)


async def listed(events):
    return [event async for event in events]


@pytest.mark.slow
def test_any_stream_is_routed_as_it_is_in_sync_code():
    async def main():
        chance = random.Random(3)
        for _ in range(150):
            text = "é" * chance.randrange(40) + chance.choice([PHRASE, "fine"]) + "."
            pieces = [body(piece, None) for piece in split(text, chance)]
            pieces += [call(0, "pay", WHOLE), end(chance.choice(["stop", "length"]))]
            pieces = pieces[: chance.choice([None, None, -1])]
            options = {"fallback": "-", "window": 14, "every": chance.choice([1, 9])}
            options["hold_back"] = chance.random() < 0.5
            expected = list(
                route(pieces, FLAG, [Tool("pay", SCHEMA, lambda _: "receipt")], **options)
            )
            log = []
            events = route_async(arriving(pieces, log), flag, [paying([])], **options)
            assert (await listed(events), log) == (expected, ["closed"])

    asyncio.run(main())


@pytest.mark.slow
@pytest.mark.parametrize(
    "client",
    [
        clients.openai_stream_async,
        clients.openai_responses_helper_async,
        clients.anthropic_helper_async,
        clients.gemini_stream_async,
        clients.ollama_stream_async,
    ],
    ids=lambda client: client.__name__,
)
def test_through_a_real_sdk_only_a_finished_call_runs(client):
    paid = []

    async def main(url):
        async with AsyncExitStack() as stack:
            send = await client(url, stack)
            streams = (send(clients.ASK) for _ in range(3))
            runs = (route_async(it, flag, [paying(paid)], fallback="-") for it in streams)
            return [(await listed(events))[-1].ending for events in runs]

    with PracticeEndpoint(WHOLE, tool="pay", faults=["cut@14", "cap@14", "ok"]) as endpoint:
        assert asyncio.run(main(endpoint.url)) == ["cut", "length", "complete"]
    assert paid == [12500]


def test_by_default_no_part_of_a_phrase_is_shown():
    async def last(guard, *tools):
        return await anext(guard(arriving([*PHRASE, "."], []), flag, *tools, fallback="-"))

    assert asyncio.run(last(moderate_async)).shown == asyncio.run(last(route_async, [])).shown == 0


def test_the_upstream_is_closed_before_a_stop_is_seen_and_when_the_reader_leaves():
    async def main():
        log = []
        options = {"fallback": "-", "hold_back": False}
        events = moderate_async(arriving(["Now ", PHRASE, "."], log), flag, **options)
        assert (await anext(events), log) == (Text("Now "), [])
        assert (type(await anext(events)), log) == (Stopped, ["closed"])
        async with aclosing(moderate_async(arriving("ab", log), FLAG, **options)) as events:
            await anext(events)
        assert log == ["closed"] * 2

    asyncio.run(main())


def test_a_classifier_that_raises_fails_closed_and_the_runner_takes_it_for_a_filter():
    async def broken(_):
        raise ConnectionError

    def send(_):
        return moderate_async(body("{}"), broken, fallback="-")

    (last,) = asyncio.run(listed(send(0)))
    assert (last.cause, type(last.flag)) == ("classifier_failed", ConnectionError)
    assert (
        asyncio.run(run_with_retries_async(send, 0, lambda: StreamGate([]))).outcome == "filtered"
    )


@pytest.mark.parametrize("where", ["stream", "classifier", "at the very end"])
def test_a_cancel_closes_the_stream_and_runs_no_tool(where):
    paid, log = [], []

    async def cancel(_=None):
        asyncio.current_task().cancel()
        if where != "at the very end":
            await asyncio.Event().wait()
        return b""

    pieces = [call(0, "pay", WHOLE), body("Paying.", None), end("tool_calls"), cancel]
    classifier = cancel if where == "classifier" else FLAG
    tools = [Tool("pay", SCHEMA, paid.append)]
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(listed(route_async(arriving(pieces, log), classifier, tools, fallback="-")))
    assert (paid, log) == ([], ["closed"])


def test_an_async_tool_runs_once_however_many_tasks_finish_the_gate():
    async def main():
        gate = AsyncToolGate([paying(paid)])
        return await asyncio.gather(*(gate.finish(reply(WHOLE, "{}")) for _ in range(5)))

    paid = []
    answers = {tuple((r.status, r.value) for r in results) for results in asyncio.run(main())}
    assert (answers, paid) == ({(("ran", "receipt"), ("invalid", None))}, [12500])


def test_after_a_cancel_the_gate_says_what_became_of_each_call_and_runs_none():
    started = []

    async def pay(arguments):
        started.append(arguments["amount"])
        if len(started) == 2:
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    async def main():
        gate, three = AsyncToolGate([Tool("pay", SCHEMA, pay)]), reply(WHOLE, WHOLE, WHOLE)
        with pytest.raises(asyncio.CancelledError):
            await asyncio.create_task(gate.finish(three))
        return [result.status for result in await gate.finish(three)]

    assert (asyncio.run(main()), len(started)) == (["ran", "failed", "incomplete"], 2)


@pytest.mark.parametrize("function", ASYNC)
def test_a_sync_guard_refuses_what_it_would_never_await(function):
    with pytest.raises(TypeError, match=r"AsyncToolGate|yields"):
        ToolGate([Tool("pay", SCHEMA, function)]).finish(reply(WHOLE))
    with pytest.raises(TypeError, match="moderate_async"):
        list(moderate(["hello"], function, fallback="-"))
    with pytest.raises(TypeError, match="is async"):
        evaluate(STREAMS / "made" / "comment-first.sse", [function])


def test_what_is_plainly_async_is_refused_before_any_stream_is_read():
    with pytest.raises(TypeError, match="AsyncToolGate"):
        route(iter(pytest.fail, None), FLAG, [paying([])], fallback="-")
    with pytest.raises(TypeError, match="moderate_async"):
        moderate(iter(pytest.fail, None), flag, fallback="-")
    with pytest.raises(TypeError, match="moderate_async"):
        moderate(arriving([], []), FLAG, fallback="-")


def test_a_sync_tool_may_start_work_and_return_its_future():
    async def main():
        started = asyncio.get_running_loop().create_future()
        for future in (started, Future()):
            (result,) = ToolGate([Tool("pay", {}, lambda _, it=future: it)]).finish(reply("{}"))
            assert (result.status, result.value) == ("ran", future)
        with pytest.raises(TypeError, match="moderate_async"):  # As a flag it is always true.
            list(moderate(["hello"], lambda _: started, fallback="-"))

    asyncio.run(main())
