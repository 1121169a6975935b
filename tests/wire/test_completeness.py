"""Bodies that contradict their own "finished", in every dialect, and sound ones that look alike."""

import asyncio
import json
import random

import pytest

from harness import StreamGate
from harness.endpoint import PracticeEndpoint, stream_bytes
from harness.endpoint.practice.script import Script
from harness.endpoint.practice.writer import Form
from harness.guards import Tool, phrase_classifier, route, route_async
from harness.jobs import run_with_retries, run_with_retries_async
from harness.lessons.props.clients import recorded_client
from harness.testing.stops import plan
from harness.wire import Chunk, Recording, Text, ToolCall, read_events, read_reply
from tests.endpoint.raw import DIALECTS
from tests.wire.bodies import DONE, bytewise, chat, sse

PAY = {"name": "pay", "arguments": '{"amount": 12500}'}
ROLE = {"role": "assistant"}


def block(index, content, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": content},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def anthropic_end(reason="end_turn", **usage):
    delta = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    return [delta, {"type": "message_stop"}]


def candidate(part, reason=None, **rest):
    return {"candidates": [{"content": {"parts": [part]}, "finishReason": reason}], **rest}


def completed(*output, **rest):
    response = {"status": "completed", "output": output, **rest}
    return {"type": "response.completed", "response": response}


def attempt(dialect, pieces, name="one"):
    """The events that carry the pieces, and those that then say "finished"."""
    tokens = len(pieces)
    match dialect:
        case "openai-chat":
            start = [chat("", **ROLE), *map(chat, pieces)]
            end = chat(None, "stop") | {"id": name, "usage": {"completion_tokens": tokens}}
            return [event | {"id": name} for event in start], [end]
        case "openai-responses":
            deltas = [{"type": "response.output_text.delta", "delta": it} for it in pieces]
            whole = {"type": "message", "content": [{"text": "".join(pieces)}]}
            end = completed(whole, usage={"output_tokens": tokens})
            return [{"type": "response.created"}, *deltas], [end]
        case "anthropic":
            deltas = ({"type": "text_delta", "text": piece} for piece in pieces)
            *start, stop = {"type": "message_start"}, *block(0, {"type": "text"}, *deltas)
            return start, [stop, *anthropic_end(output_tokens=tokens)]
        case "gemini":
            usage = {"candidatesTokenCount": tokens}
            end = candidate({"text": ""}, "STOP", responseId=name, usageMetadata=usage)
            return [candidate({"text": piece}, responseId=name) for piece in pieces], [end]
    start = [{"message": {"content": piece}, "done": False} for piece in pieces]
    return start, [{"done": True, "done_reason": "stop", "eval_count": tokens}]


def body_of(events):
    if "done" in events[-1]:
        return b"".join(json.dumps(event).encode() + b"\n" for event in events)
    return sse(*events)


def saying(dialect, *pieces):
    start, end = attempt(dialect, pieces)
    return body_of(start + end)


def read(body):
    """The ending, and the text if it is complete. Every way of reading must agree."""
    *events, reply = read_events(bytewise(body))
    assert read_reply(body) == reply
    assert "".join(event.text for event in events if isinstance(event, Text)) == reply.text
    return reply.text if reply.ending == "complete" else reply.ending


def calls_that_run(body):
    async def chunks():
        yield body

    async def in_async_code():
        return [event async for event in route_async(chunks(), classifier, tools, fallback="-")]

    ran, classifier = [], phrase_classifier()
    tools = [Tool("pay", {}, ran.append)]
    assert list(route(body, classifier, tools, fallback="-")) == asyncio.run(in_async_code())
    return len(ran) // 2


def chunks(*rows):
    """Each row is a chunk's id, whether it has the role, and its text or its tool calls."""
    events = [
        (chat(said) if isinstance(said, str) else chat(tool_calls=said)) | {"id": name}
        for name, _, said in rows
    ]
    for event, (_, role, _) in zip(events, rows, strict=True):
        event["choices"][0]["delta"] |= ROLE if role else {}
    events[-1]["choices"][0]["finish_reason"] = "stop"
    return sse(*events) + DONE


def call(call_id, index=0):
    return [{"index": index, "id": call_id, "function": PAY}]


class TestAGatewayThatRetries:
    @pytest.mark.parametrize("dialect", DIALECTS)
    @pytest.mark.parametrize("drops_the_opening", [False, True])
    @pytest.mark.parametrize("sent", [1, 2, 3])
    def test_the_body_is_not_complete(self, dialect, drops_the_opening, sent):
        pieces = ["Refund ", "12", "500."]
        broken, (start, end) = attempt(dialect, pieces[:sent])[0], attempt(dialect, pieces, "two")
        has_opening = len(start) > len(pieces)
        body = body_of(broken + start[drops_the_opening and has_opening :] + end)
        assert read(body) == "error"

    @pytest.mark.parametrize("dialect", ["openai-chat", "gemini"])
    def test_a_first_attempt_with_no_content_does_no_harm(self, dialect):
        start, end = attempt(dialect, ["12", "5"], "two")
        assert read(body_of(attempt(dialect, [""])[0] + start + end)) == "125"

    @pytest.mark.parametrize(
        "rows",
        [
            [("a", 1, ""), ("a", 0, "Pay 12"), ("b", 1, ""), ("b", 0, "Send 7")],
            [("a", 1, "Pay 12"), ("b", 1, "Send"), ("b", 1, " 7")],  # the role in every chunk
            [("a", 1, ""), ("b", 0, "Pay 12"), ("c", 1, ""), ("d", 0, "Send 7")],  # own ids
            [("a", 0, "Pay"), ("a", 0, " 12"), ("b", 0, "Send"), ("b", 0, " 7")],  # never a role
            [("a", 1, ""), ("a", 0, "12"), ("a", 1, ""), ("a", 0, "1"), ("a", 0, "25")],  # one id
            [(None, 1, ""), (None, 0, "12"), (None, 1, "125")],
            [("a", 1, "12"), ("b", 1, "125")],
            [("a", 1, ""), ("a", 0, "12"), ("b", 1, ""), ("b", 0, "")],  # The second is empty.
            [("a", 1, ""), ("a", 0, "12"), ("a", 1, ""), ("a", 0, "<think>a</think>125")],
            [("a", 1, call("x")), ("a", 1, call("y"))],
            [("a", 1, call("x")), ("b", 1, [{"function": PAY | {"arguments": "{}"}}])],
            [("a", 1, ""), ("a", 0, call("x")), ("b", 1, ""), ("b", 0, call("y"))],
            [("a", 1, ""), ("a", 0, call("x")), ("a", 1, ""), ("a", 0, call("y"))],
        ],
    )
    def test_each_kind_of_chat_server(self, rows):
        assert (read(chunks(*rows)), calls_that_run(chunks(*rows))) == ("error", 0)

    @pytest.mark.parametrize(
        "rows",
        [
            [("a", 1, ""), ("b", 0, "1"), ("c", 0, "1"), ("d", 0, "5")],  # own ids
            [("a", 1, ""), ("a", 1, "1"), ("a", 1, "1"), ("a", 1, "5")],  # the role in every chunk
            [("a", 1, ""), ("b", 1, "1"), ("c", 1, "1"), ("d", 1, "5"), ("d", 1, "")],  # both
            [("a", 1, ""), ("a", 0, "11"), ("a", 1, ""), ("a", 0, "5")],  # the role now and then
            [("a", 1, ""), ("a", 0, "11"), ("b", 0, "5"), ("b", 0, "")],  # a new id alone
            [("a", 1, "11"), ("b", 1, "5")],
            [("a", 1, ""), ("a", 0, "11"), ("a", 0, "5"), ("b", 0, "")],  # a gateway's own ending
            [("t1800000000", 1, "1"), ("t1800000000", 1, ""), ("t1800000001", 1, "15")],  # a clock
            [("", 0, ""), ("a", 1, "11"), ("", 0, ""), ("a", 0, "5")],  # a filter's empty chunks
        ],
    )
    def test_a_sound_chat_server_is_still_read(self, rows):
        assert read(chunks(*rows)) == "115"

    def test_a_new_id_after_a_finish_reason_is_a_second_reply(self):
        assert (
            read(sse(chat("12", "stop") | {"id": "a"}, chat("7", "stop") | {"id": "b"})) == "error"
        )

    def test_gemini_may_give_each_chunk_its_own_id(self):
        events = [candidate({"text": digit}, responseId=f"r{n}") for n, digit in enumerate("115")]
        assert read(sse(*events, candidate({}, "STOP", responseId="last"))) == "115"

    @pytest.mark.parametrize("dialect", ["anthropic", "openai-responses"])
    def test_an_opening_that_comes_twice_before_any_content_does_no_harm(self, dialect):
        start, end = attempt(dialect, ["12", "5"])
        assert read(sse(start[0], *start, *end)) == "125"

    def test_ollama_pays_twice_only_under_two_indexes(self):
        def paying(*indexes):
            calls = ({"function": {"index": index, "name": "pay"}} for index in indexes)
            lines = [{"message": {"tool_calls": [each]}, "done": False} for each in calls]
            return calls_that_run(body_of(lines + attempt("ollama", [])[1]))

        assert (paying(0, 0), paying(0, 1)) == (0, 2)

    @pytest.mark.parametrize("dialect", DIALECTS)
    def test_a_call_that_the_model_makes_twice_runs_twice(self, dialect):
        with PracticeEndpoint([ToolCall(**PAY)] * 2) as endpoint:
            body = b"".join(stream_bytes(endpoint.url, "any", "Pay.", dialect=dialect))
        assert calls_that_run(body) == 2

    def test_the_role_may_come_with_each_call(self):
        rows = [("a", 1, call("x")), ("a", 0, ""), ("a", 1, call("y", 1))]
        assert calls_that_run(chunks(*rows)) == 2

    def test_no_other_dialect_pays_twice(self):
        def item(call_id):
            return {"type": "function_call", "call_id": call_id, **PAY}

        use = block(0, {"type": "tool_use", "name": "pay", "input": {}})
        added = ({"type": "response.output_item.added", "item": item(it)} for it in "xy")
        part = {"functionCall": {"name": "pay", "args": {}}}
        for first, second in (
            (use, [*use, *anthropic_end("tool_use")]),
            ([next(added)], [next(added), completed(item("y"))]),
            ([candidate(part, responseId="a")], [candidate(part, "STOP", responseId="b")]),
        ):
            assert (calls_that_run(sse(*second)), calls_that_run(sse(*first, *second))) == (1, 0)

    def test_the_runner_asks_again(self):
        start, end = attempt("openai-chat", ["12", "500"], "two")
        bodies = [sse(*attempt("openai-chat", ["12"])[0], *start, *end), sse(*start, *end)]
        arguments = 0, lambda: StreamGate([])
        first, second = iter(bodies), iter(bodies)
        in_sync = run_with_retries(lambda _: next(first), *arguments, backoff=0)
        in_async = run_with_retries_async(lambda _: next(second), *arguments, backoff=0)
        assert in_sync.doc == asyncio.run(in_async).doc == 12500


def copy(reason="stop", delta=None, **message):
    return {"choices": [{"delta": delta, "message": message, "finish_reason": reason}]}


class TestAFinalCopy:
    @pytest.mark.parametrize("delta", [None, {}, {"content": ""}])
    @pytest.mark.parametrize(
        ("whole", "expected"),
        [
            ("12500", "12500"),
            ("12500\n", "12500"),
            ("", "12500"),
            ("<think>a</think>12500", "12500"),
        ]
        + [(other, "error") for other in ("125", "125000", "12 500", "740")],
    )
    def test_it_must_agree_with_the_text(self, delta, whole, expected):
        assert read(sse(chat("12"), chat("500"), copy(delta=delta, content=whole))) == expected

    def test_it_stands_in_for_pieces_that_never_came(self):
        assert read(sse(chat("", **ROLE), copy(delta={}, content="12500"))) == "12500"

    def test_the_reason_may_come_after_it(self):
        assert read(sse(chat("12"), copy(None, content="12"), chat(None, "stop"))) == "12"

    def test_one_beside_each_delta_is_not_added(self):
        first = copy(None, {"content": "12"}, content="12")
        assert read(sse(first, copy("stop", {"content": "500"}, content="12500"))) == "12500"

    def test_one_that_only_repeats_its_delta_is_no_copy(self):
        assert read(sse(chat("12"), copy("stop", {"content": "500"}, content="500"))) == "12500"

    @pytest.mark.parametrize(
        ("whole", "runs"),
        [
            (call("x"), 1),
            (call("another id"), 1),
            ([{"function": {"name": "pay", "arguments": {"amount": 12500}}}], 1),
            ([{"function": {"name": "pay", "arguments": {"amount": 125}}}], 0),
            (call("x") + call("y"), 0),
        ],
    )
    def test_it_must_agree_with_the_calls(self, whole, runs):
        body = sse(chat(tool_calls=call("x")), copy("tool_calls", tool_calls=whole))
        assert calls_that_run(body) == runs

    @pytest.mark.parametrize("dialect", DIALECTS)
    def test_one_that_is_sent_as_a_piece_is_not_complete(self, dialect):
        assert read(saying(dialect, "12", "500", "12500")) == "error"
        assert read(saying(dialect, "12", "125", "12500")) == "error"
        assert (read(saying(dialect, "1", "1")), read(saying(dialect, *"111"))) == ("11", "111")
        assert read(saying(dialect, "2", "0", "20")) == "2020"

    def test_lost_white_space_is_a_difference(self):
        start = attempt("openai-responses", ["12", "500"])[0]
        assert read(sse(*start, *attempt("openai-responses", ["12 500"])[1])) == "error"


NATIVE = {"choices": [{"finish_reason": "stop", "native_finish_reason": "tool_use"}]}
LOST = {
    "chat": [chat("Paying."), chat(None, "tool_calls")],
    "chat's older reason": [chat("Paying."), chat(None, "function_call")],
    "chat, plain": [copy("tool_calls", content="Paying.", tool_calls=[])],
    "behind a gateway": [chat("Paying."), NATIVE],
    "anthropic": [*block(0, {"type": "text", "text": "Paying."}), *anthropic_end("tool_use")],
    "chat, no name": [chat(None, "stop", tool_calls=[{"function": {"arguments": "{}"}}])],
    "gemini, no name": [candidate({"functionCall": {"args": {"a": 1}}}, "STOP")],
}


@pytest.mark.parametrize("events", LOST.values(), ids=LOST)
def test_a_reply_that_lost_a_call_is_not_complete(events):
    assert read(sse(*events)) == "error"


@pytest.mark.parametrize("content", [{"type": "text"}, {"type": "tool_use", "name": "pay"}])
def test_a_block_that_never_stops_is_not_complete(content):
    start, stop = block(0, content)
    assert read(sse(start, *anthropic_end())) == "cut"
    assert read(sse(start, stop, *anthropic_end())) == ""
    late = block(0, content, {"type": "text_delta", "text": "12"})[1]
    assert read(sse(start, stop, late, *anthropic_end())) == "error"


@pytest.mark.parametrize("item", [{"type": "message"}, {"type": "function_call", "name": "pay"}])
def test_an_item_that_never_finishes_is_not_complete(item):
    added = {"type": "response.output_item.added", "item": item | {"status": "in_progress"}}
    assert read(sse(added, completed())) == "error"


def test_an_empty_stub_is_no_call():
    stub = {"name": "", "arguments": ""}
    body = sse(chat("12", "stop", function_call=stub, tool_calls=[{"index": 1, "function": stub}]))
    assert (read(body), read_reply(body).tool_calls) == ("12", [])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_count_at_the_cap_is_a_cap(dialect):
    endings = [read_reply(saying(dialect, *"125"), max_tokens=cap).ending for cap in (3, 4)]
    assert endings == ["length", "complete"]


THOUGHTS = {
    "<think>Is it 125? No.</think>\n\n12500": "12500",
    "\n<think>\n\n</think> 12500 ": "12500 ",
    "<think>a</think><think>b <think></think>12500": "12500",
    "<think>a</think><b>12500</b>": "<b>12500</b>",
    "<think>a</think>Write <think>.": "Write <think>.",
    "<think>It comes to 125": "cut",
    "<think>a</think": "cut",
    "<thought>It comes to 125": "cut",
    "[THINK]It comes to 125": "cut",
    "<think>a</think>\n": "cut",
    "<think>a</think>\n<think>b": "cut",
} | {
    text: text
    for text in ("Use <think>a</think>.", " \n12", " ", "<", "<thinking>a</thinking>", "a</think>b")
}
REASONING = {
    "openai-chat": [chat(reasoning_content="It comes to 125")],
    "openai-responses": [],
    "anthropic": block(9, {"type": "thinking"}),
    "gemini": [candidate({"text": "It comes to 125", "thought": True})],
    "ollama": [{"message": {"thinking": "It comes to 125"}, "done": False}],
}


@pytest.mark.parametrize("dialect", DIALECTS)
class TestAThought:
    @pytest.mark.parametrize(("text", "expected"), THOUGHTS.items())
    def test_only_one_at_the_start_is_left_out_however_it_is_split(self, dialect, text, expected):
        rng = random.Random(text)
        for cuts in ([], range(len(text)), *(rng.choices(range(len(text)), k=3) for _ in "abc")):
            edges = [*sorted({0, *cuts}), len(text)]
            body = saying(dialect, *map(text.__getitem__, map(slice, edges, edges[1:])))
            reply = read_reply(body)
            assert (reply.text if reply.ending == "complete" else reply.ending) == expected
        assert read(body) == expected

    def test_no_cut_shows_any_of_it(self, dialect):
        body = saying(dialect, " <th", "ink>125</th", "ink>\n", "74", "0")
        assert {read_reply(body[:cut]).text for cut in range(len(body))} == {"", "74", "740"}

    def test_reasoning_in_a_field_of_its_own_needs_an_answer_too(self, dialect):
        def ending(*pieces):
            start, end = attempt(dialect, pieces)
            if dialect == "openai-responses":
                end = [completed({"type": "reasoning"}, *end[0]["response"]["output"])]
            return read(body_of(REASONING[dialect] + start + end))

        assert (ending(), ending("\n"), ending("12")) == ("cut", "cut", "12")
        assert read(saying(dialect)) == ""  # An empty reply with no reasoning is whole.

    def test_a_students_adapter_is_not_given_it(self, dialect):
        recording = Recording((Chunk(0, saying(dialect, "<think>125</think>", "74", "0")),))
        stream = recorded_client(recording).chat.completions.create(
            model="any", messages=[], stream=True
        )
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "740"


def test_other_signs_of_reasoning_need_an_answer_too():
    commentary = {"type": "message", "phase": "commentary", "content": [{"text": "Adding up."}]}
    thought = {"usageMetadata": {"thoughtsTokenCount": 300}}
    assert read(sse(chat(None, "stop", reasoning_details=[{"text": "125"}]))) == "cut"
    assert read(sse(completed(commentary))) == "cut"
    assert read(sse(candidate({}, "STOP", **thought))) == "cut"
    picture = candidate({"inlineData": {"data": "AA=="}})
    assert read(sse(picture, candidate({}, "STOP", **thought))) == ""


def test_a_plain_body_loses_its_thought():
    assert read(json.dumps(copy(content="<think>125</think>740")).encode()) == "740"
    assert read(json.dumps(copy(content="<think>125")).encode()) == "cut"


def test_the_take_home_test_counts_a_thought_in_its_payload():
    def delivered(payload):
        options = {"every_byte": False, "stall": False, "cancel": False}
        stops = plan(Script(payload), Form("openai-chat"), 0, **options)
        return {stop.delivered for stop in stops if stop.fault.kind == "cut"}

    assert delivered("<think>Is it 125?</think>740") == delivered("<thank>Is it 125?</thank>740")
