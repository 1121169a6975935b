"""Replies that say "finished" while another field says more, and good ones that look wrong."""

import json

import pytest

from harness import StreamGate
from harness.guards import Tool, ToolGate
from harness.jobs import run_with_retries
from harness.wire import Chunk, Recording, Text, ToolCall, read_events, read_reply
from tests.wire.bodies import DONE, STREAMS, bytewise, chat, ended_by, sse

MISREAD = {  # file: the ending, the text, the calls that run, and words of the why
    "block-marked-incomplete": ("complete", "125", [], "end_turn"),
    "native-reason-is-a-cap": ("length", "", [], "max_output_tokens"),
    "commentary-then-answer": ("complete", '{"total": 12}', [], "completed"),
    "awaits-approval": ("paused", "I will delete it.", [], "mcp_approval_request"),
    "ends-with-eos": ("complete", '{"a": 1}', [], "eos"),
    "server-aborted": ("error", '{"a": 1}', [], "abort"),
    "error-in-a-vendor-field": ("error", "12", [], "over_capacity"),
    "index-counts-the-chunks": ("unknown", "Pay ", [], "index 1"),
    "call-with-no-arguments": ("complete", "", [{}], "tool_calls"),
}


def ran(reply):
    calls = []
    names = {call.name for call in reply.tool_calls}
    ToolGate(Tool(name, {}, calls.append) for name in names).finish(reply)
    return calls


def shown(body):
    """What a caller that joins the Text events has, and the ending that it is then told."""
    *events, reply = read_events(bytewise(body))
    return "".join(event.text for event in events if isinstance(event, Text)), reply.ending


@pytest.mark.parametrize("name", MISREAD)
def test_a_body_that_was_misread(name):
    body = (STREAMS / "misread" / f"{name}.sse").read_bytes()
    ending, text, calls, why = MISREAD[name]
    reply = read_reply(body)
    assert (reply.ending, reply.text, ran(reply)) == (ending, text, calls)
    assert why in reply.why
    assert shown(body) == (text, ending)
    for cut in range(len(body)):
        early = read_reply(body[:cut])
        assert early.ending != "complete" or early == reply, cut


def block(index, content, pieces=(), incomplete=False):
    kind, key = ("text_delta", "text") if content == TEXT else ("input_json_delta", "partial_json")
    return [
        {"type": "content_block_start", "index": index, "content_block": content},
        *(
            {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
            for piece in pieces
        ),
        {"type": "content_block_stop", "index": index, "incomplete": incomplete},
    ]


TEXT, PAY = {"type": "text"}, {"type": "tool_use", "name": "pay", "id": "t", "input": {}}


def message(*events, reason="end_turn", announced=True):
    start = {"type": "message_start", "message": {"incomplete_content": []} if announced else {}}
    end = {"type": "message_delta", "delta": {"stop_reason": reason}}
    return sse(start, *events, end, {"type": "message_stop"})


class TestABlockMarkedIncomplete:
    REWRITTEN = (*block(0, TEXT, "9"), *block(1, TEXT, "12", True), *block(1, TEXT, "125"))

    @pytest.mark.parametrize("announced", [True, False])
    @pytest.mark.parametrize("pieces", [[], ['{"amount": 1}'], ['{"amount": 12']])
    def test_a_dropped_call_never_runs_and_its_replacement_does(self, pieces, announced):
        events = [*block(0, PAY, pieces, True), *block(0, PAY, ['{"amount": 125}'])]
        body = message(*events, reason="tool_use", announced=announced)
        assert ran(read_reply(bytewise(body))) == [{"amount": 125}]

    def test_the_runner_commits_only_what_stands(self):
        body = message(*self.REWRITTEN)
        assert run_with_retries(lambda _: bytewise(body), 0, lambda: StreamGate([])).doc == 9125

    def test_text_that_was_passed_on_with_no_warning_is_never_called_complete(self):
        body = message(*self.REWRITTEN, announced=False)
        assert shown(body) == ("912125", "error")
        assert (read_reply(bytewise(body)).text, read_reply(body).ending) == ("9125", "complete")

    def test_a_cap_is_still_a_cap(self):
        body = message(*block(0, TEXT, "12", True), reason="max_tokens", announced=False)
        assert (read_reply(body).text, shown(body)) == ("", ("12", "length"))

    def test_one_that_is_mixed_with_another_cannot_be_left_out(self):
        first, second = block(0, TEXT, "a"), block(1, TEXT, "b", True)
        body = message(first[0], second[0], first[1], *second[1:], first[2])
        assert read_reply(body).ending == "error"


@pytest.mark.parametrize(
    ("native", "ending"),
    [
        ("MAX_TOKENS", "length"),
        ("max_tokens", "length"),
        ("SAFETY", "filtered"),
        ("guardrail_intervened", "filtered"),
        ("refusal", "refused"),
        ("pause_turn", "paused"),
        ("MALFORMED_FUNCTION_CALL", "error"),
        ("incomplete", "unknown"),
        ("end_turn", "complete"),
        ("a_word_of_their_own", "complete"),
    ],
)
def test_a_native_reason_can_only_make_the_ending_worse(native, ending):
    def read(reason):
        choice = chat("12", reason)["choices"][0] | {"native_finish_reason": native}
        return read_reply(sse({"choices": [choice]})).ending

    assert (read("stop"), read("length")) == (ending, "length")


def test_a_native_reason_counts_only_if_it_is_the_last():
    def read(*natives):
        early = ({"choices": [{"delta": {}, "native_finish_reason": it}]} for it in natives)
        return read_reply(sse(*early, chat("12", "stop"))).ending

    assert (read("MAX_TOKENS"), read("in_progress", "completed")) == ("length", "complete")


def choice(index, text=None, reason=None):
    return {"choices": [{"index": index, "delta": {"content": text}, "finish_reason": reason}]}


def candidate(index, text="", reason=None):
    content = {"parts": [{"text": text}]}
    return {"candidates": [{"index": index, "content": content, "finishReason": reason}]}


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (sse(choice(0, "1"), choice(1, "2"), choice(0, None, "stop")) + DONE, "unknown"),
        (sse(choice(0, "1"), choice(1, "2"), choice(0, "5", "stop")) + DONE, "error"),
        (sse(choice(0, "", "stop"), choice(1, "125", "stop")) + DONE, "unknown"),
        (sse(choice(1, "125", "stop")) + DONE, "unknown"),
        (sse(choice(0, "1"), choice(1, "25", "stop")), "cut"),
        (sse(candidate(0, "1"), candidate(1, "25"), candidate(0, "", "STOP")), "cut"),
    ],
)
def test_content_under_another_index_is_never_dropped_without_a_word(body, ending):
    reply = read_reply(body)
    assert (reply.ending, "index 1" in reply.why) == (ending, True)


def test_alternatives_that_each_finish_leave_the_first_complete():
    for piece, done in ((choice, "stop"), (candidate, "STOP")):
        reply = read_reply(
            sse(piece(0, "a"), piece(1, "b"), piece(0, "", done), piece(1, "", done))
        )
        assert (reply.text, reply.ending) == ("a", "complete")


@pytest.mark.parametrize(("used", "ending"), [(15, "complete"), (16, "length"), (40, "complete")])
@pytest.mark.parametrize("wrap", [dict, lambda usage: {"x_groq": usage}])
def test_usage_shows_a_cap_that_the_reason_hides(used, ending, wrap):
    call = chat(None, "tool_calls", tool_calls=[{"function": {"name": "purge", "arguments": "{}"}}])
    body = sse(call, {"choices": []} | wrap({"usage": {"completion_tokens": used}})) + DONE
    recording = Recording((Chunk(0, body),), request={"body": {"max_tokens": 16}})
    for reply in (read_reply(body, max_tokens=16), recording.reply()):
        assert (reply.ending, len(ran(reply))) == (ending, ending == "complete")
    assert read_reply(body).ending == "complete"


def said(text, phase=None, **more):
    return {"type": "message", "phase": phase, "content": [{"text": text}], **more}


def response(*events, output=()):
    last = {"type": "response.completed", "response": {"status": "completed", "output": output}}
    return sse(*events, last)


def item(stage, index, value):
    return {"type": f"response.output_item.{stage}", "output_index": index, "item": value}


def delta(index, text, kind="output_text"):
    return {"type": f"response.{kind}.delta", "output_index": index, "delta": text}


CALL = {"type": "function_call", "call_id": "c", "name": "pay"}
WHOLE = '{"amount": 125}'


class TestResponses:
    def test_commentary_is_left_out_wherever_its_phase_is_stated(self):
        items = [said("Adding.", "commentary"), said("125", "final_answer")]
        late = [delta(0, "Adding."), item("done", 0, items[0]), delta(1, "125")]
        for body in (
            json.dumps({"status": "completed", "output": items}).encode(),
            response(delta(0, "Adding."), delta(1, "125"), output=items),
            response(*late, item("done", 1, items[1])),
        ):
            assert (read_reply(body).text, read_reply(body).ending) == ("125", "complete")
            assert shown(body) == ("125", "complete") or shown(body)[1] == "error"

    @pytest.mark.parametrize(
        ("streamed", "final", "text", "ending"),
        [
            ("12", "125", "125", "complete"),
            ("125\n", "125", "125\n", "complete"),
            ("125", "", "125", "complete"),
            ("15", "125", "15", "error"),
            ("125", "12", "125", "error"),
        ],
    )
    def test_the_pieces_must_agree_with_the_final_copy(self, streamed, final, text, ending):
        assert shown(response(delta(0, streamed), output=[said(final)])) == (text, ending)

    @pytest.mark.parametrize("status", ["incomplete", "in_progress"])
    def test_an_unfinished_item_is_not_complete(self, status):
        for unfinished in (said("12", status=status), CALL | {"status": status}):
            reply = read_reply(response(output=[unfinished]))
            assert (reply.ending, status in reply.why, ran(reply)) == ("error", True, [])

    @pytest.mark.parametrize(
        "body",
        [
            response(item("added", 0, CALL | {"arguments": WHOLE})),
            response(item("added", 0, CALL), item("done", 0, CALL | {"arguments": WHOLE})),
            response(
                item("added", 0, CALL), output=[CALL | {"call_id": "new", "arguments": WHOLE}]
            ),
            response(
                item("added", 0, CALL),
                {"type": "response.function_call_arguments.done", "arguments": WHOLE},
            ),
            response(
                item("added", 0, CALL),
                delta(0, '{"amount":125}', "function_call_arguments"),
                output=[CALL | {"arguments": WHOLE}],
            ),
        ],
    )
    def test_arguments_that_come_only_whole_are_not_taken_for_none(self, body):
        assert ran(read_reply(body)) == [{"amount": 125}]

    def test_a_phase_that_only_an_early_copy_states_still_counts(self):
        start = item("added", 0, said("", "commentary"))
        body = response(start, delta(0, "1"), delta(1, "25"), output=[said("1"), said("25")])
        assert shown(body) == ("25", "complete")

    def test_a_call_never_gets_the_arguments_of_another(self):
        other = CALL | {"call_id": "other", "arguments": WHOLE}
        assert ran(read_reply(response(item("added", 1, CALL), output=[other, CALL]))) == [
            {},
            {"amount": 125},
        ]

    def test_a_call_that_the_server_has_run_is_not_run_again(self):
        output = [CALL, {"type": "function_call_output", "call_id": "c"}, said("Paid.")]
        reply = read_reply(response(item("added", 0, CALL), output=output))
        assert (reply.text, reply.ending, reply.tool_calls) == ("Paid.", "complete", [])

    def test_an_item_that_only_the_stream_shows_still_pauses(self):
        assert read_reply(response(item("added", 0, {"type": "shell_call"}))).ending == "paused"


def gemini_parts(*calls, reason="STOP"):
    events = [{"candidates": [{"content": {"parts": [{"functionCall": call}]}}]} for call in calls]
    return sse(*events, {"candidates": [{"finishReason": reason}]})


def with_no_arguments(dialect, value, finished=True):
    def call(key, **rest):
        return {"name": "f", **rest} | ({} if value == "absent" else {key: value})

    if dialect == "gemini":
        return gemini_parts(call("args"), reason="STOP" if finished else None)
    if dialect == "ollama":
        start = json.dumps({"message": {"tool_calls": [{"function": call("arguments")}]}}).encode()
        return start + b"\n" + ended_by(dialect, "stop") * finished
    start, reason = {
        "openai-chat": (chat(tool_calls=[{"function": call("arguments")}]), "tool_calls"),
        "openai-responses": (
            item("added", 0, call("arguments", type="function_call")),
            "completed",
        ),
        "anthropic": (block(1, call("input", type="tool_use"))[0], "tool_use"),
    }[dialect]
    stop = sse(block(1, TEXT)[-1]) if dialect == "anthropic" else b""
    return sse(start) + (stop + ended_by(dialect, reason)) * finished


@pytest.mark.parametrize("value", ["absent", None, "", " ", "null", {}])
@pytest.mark.parametrize(
    "dialect", ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
)
def test_a_finished_call_with_no_arguments_has_an_empty_object(dialect, value):
    reply = read_reply(with_no_arguments(dialect, value))
    assert (reply.ending, reply.tool_calls, ran(reply)) == ("complete", [ToolCall("f", "{}")], [{}])
    assert ran(read_reply(with_no_arguments(dialect, value, finished=False))) == []


def test_a_custom_tools_empty_input_is_left_as_it_is():
    body = sse(chat(None, "tool_calls", tool_calls=[{"custom": {"name": "f", "input": ""}}]))
    assert read_reply(body).tool_calls == [ToolCall("f", "")]


def partial(path, more=False, **value):
    return {
        "partialArgs": [{"jsonPath": path, "willContinue": more, **value}],
        "willContinue": True,
    }


OPENING = {"name": "pay", "willContinue": True}


class TestPartialArgs:
    PARTS = (
        OPENING,
        partial("$.to", True, stringValue="Zo\ud83d"),
        partial("$.amount", numberValue=12500),
        partial("$.to", True, stringValue="\ude00"),
        partial("$.to"),
        partial("$.rows[0].ok", boolValue=False),
        partial("$.rows[1]", nullValue=None),
        partial("$['it\\'s \"a.b\"'][0][0]", nullValue="NULL_VALUE"),
        {},
    )

    def test_they_build_the_arguments_and_the_next_call_starts_afresh(self):
        body = gemini_parts(*self.PARTS, OPENING, partial("$.n", numberValue=0), {})
        first = {"to": "Zo😀", "amount": 12500, "rows": [{"ok": False}, None]}
        assert ran(read_reply(body)) == [first | {'it\'s "a.b"': [[None]]}, {"n": 0}]

    def test_a_call_that_never_ends_is_cut_even_after_a_stop(self):
        stopped_early = [self.PARTS[:count] for count in range(1, len(self.PARTS))]
        for parts in (*stopped_early, (*self.PARTS[:2], {})):
            reply = read_reply(gemini_parts(*parts))
            assert (reply.ending, reply.tool_calls) == ("cut", [ToolCall("pay", "")])

    @pytest.mark.parametrize(
        "part",
        [
            partial("$.n", numberValue=2),
            partial("$.n", stringValue="1"),
            partial("$.n.a", numberValue=1),
            partial("$.rows[999999999]", numberValue=1),
            partial("$.a[*]", numberValue=1),
            partial("$", numberValue=1),
            partial("$" + ".a" * 5000, numberValue=1),
            {"name": "another"},
        ],
    )
    def test_a_part_that_does_not_fit_is_an_error(self, part):
        body = gemini_parts(OPENING, partial("$.n", numberValue=1), part, {})
        assert read_reply(body).ending == "error"
