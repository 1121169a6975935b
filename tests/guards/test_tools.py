import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Ending
from harness.guards import CallResult, Stopped, Tool, ToolGate, phrase_classifier, route
from harness.wire import Reply, Text, ToolCall, read_reply
from tests.jobs.streams import Watched, body, call, end
from tests.wire.bodies import every_prefix

SCHEMA = {
    "properties": {"amount": {"$ref": "#/$defs/cents"}},
    "required": ["amount"],
    "$defs": {"cents": {"type": "integer"}},
}
WHOLE = '{"amount": 12500}'


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(paid):
    return [Tool("pay", SCHEMA, lambda arguments: paid.append(arguments) or "receipt")]


def reply(*arguments, ending=Ending.complete, name="pay", id=""):
    return Reply("", ending, [ToolCall(name, text, id) for text in arguments])


def test_a_sound_call_runs_once_however_often_it_is_finished(tools, paid):
    gate = ToolGate(tools)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(gate.finish, [reply(WHOLE)] * 20))
    assert answers == [[CallResult("pay", "ran", "The tool ran.", paid[0], "receipt")]] * 20
    with pytest.raises(RuntimeError, match="new gate"):
        gate.finish(reply('{"amount": 1}'))
    assert paid == [{"amount": 12500}]


@pytest.mark.parametrize("ending", sorted(set(Ending) - {Ending.complete}))
def test_without_the_signal_even_whole_arguments_are_incomplete(tools, paid, ending):
    results = ToolGate(tools).finish(reply(WHOLE, '{"amount": 12', ending=ending))
    assert [(r.status, r.arguments, bool(r)) for r in results] == [("incomplete", None, False)] * 2
    assert (paid, "12" in repr(results)) == ([], False)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "[]",
        "{}",
        '{"amount": 12',
        '{"amount": 1,}',
        '{"amount": "1"}',
        '{"amount": true}',
        '{"amount": 1, "x": NaN}',
        '{"amount": 1, "amount": 2}',
        WHOLE + WHOLE,
        f"```json\n{WHOLE}\n```",
        pytest.param('{"a":' * 9999, id="deep"),
    ],
)
def test_a_finished_but_wrong_call_is_invalid_and_its_sibling_runs(tools, paid, arguments):
    results = ToolGate(tools).finish(reply(arguments, WHOLE))
    assert [result.status for result in results] == ["invalid", "ran"]
    assert paid == [{"amount": 12500}]


def test_an_unknown_tool_is_invalid(tools):
    (result,) = ToolGate(tools).finish(reply(WHOLE, name="refund"))
    assert (result.status, result.why) == ("invalid", "There is no tool named 'refund'.")


@pytest.mark.parametrize(("id", "second"), [("call_1", "duplicate"), ("", "ran")])
def test_the_same_id_twice_runs_once(tools, id, second):
    assert [r.status for r in ToolGate(tools).finish(reply(WHOLE, WHOLE, id=id))] == ["ran", second]


def test_a_tool_that_raises_is_reported_and_not_run_again(paid):
    gate = ToolGate([Tool("pay", {}, lambda arguments: paid.append(1) or arguments["x"])])
    for _ in range(2):
        failed, ran = gate.finish(reply("{}", '{"x": 1}'))
    assert (failed.status, type(failed.value), ran.value, paid) == ("failed", KeyError, 1, [1, 1])


def test_a_ref_is_never_fetched(tmp_path, monkeypatch):
    fetched = []
    monkeypatch.setattr("urllib.request.urlopen", lambda *args, **_: fetched.append(args))
    (tmp_path / "schema.json").write_text("{}", encoding="utf-8")
    for ref in ((tmp_path / "schema.json").as_uri(), "#/$defs/absent"):
        with pytest.raises(ValueError, match="Nothing is fetched"):
            ToolGate([Tool("pay", {"properties": {"a": {"items": {"$ref": ref}}}}, print)])
        hidden = {"$ref": "#/custom", "custom": {"$ref": ref}}  # Reached only when validating.
        (result,) = ToolGate([Tool("pay", hidden, print)]).finish(reply("{}"))
        assert result.status == "invalid"
    assert fetched == []


def test_bad_tools_are_refused_at_once(tools):
    with pytest.raises(ValueError, match="not JSON Schema"):
        ToolGate([Tool("pay", {"type": "int"}, print)])
    with pytest.raises(ValueError, match="two tools"):
        ToolGate(tools * 2)
    with pytest.raises(TypeError, match="list of Tool"):
        ToolGate({"pay": print})


def runs_for(reply, names):
    ran = []
    tools = [Tool(name, {}, lambda args, name=name: ran.append((name, args))) for name in names]
    ToolGate(tools).finish(reply)
    return ran


@pytest.mark.slow
def test_no_cut_of_a_shared_stream_runs_a_tool_with_other_arguments(shared_streams):
    index = json.loads((shared_streams / "index.json").read_bytes())
    whole_runs = 0
    for entry in (entry for entry in index if entry["tool_calls"]):
        data = (shared_streams / entry["file"]).read_bytes()
        names = {call["name"] for call in entry["tool_calls"]}
        sound = entry["ending"] == "complete" and "broken" not in entry["file"]
        whole = [(c["name"], json.loads(c["arguments"])) for c in entry["tool_calls"] if sound]
        assert runs_for(read_reply(data, entry["dialect"]), names) == whole, entry["file"]
        whole_runs += len(whole)
        for cut, cut_short in every_prefix(data, entry["dialect"]):
            if cut_short.tool_calls:
                ran = runs_for(cut_short, names)
                assert ran == whole[: len(ran)], (entry["file"], cut)
    assert whole_runs >= 15


def routed(pieces, tools):
    return route(pieces, phrase_classifier(), tools, fallback="[stopped]")


def test_text_goes_out_at_once_and_the_call_waits_for_the_end(tools, paid):
    source = Watched([call(0, "pay", WHOLE), body("Paying.", None), end("tool_calls")])
    events = routed(source, tools)
    assert (next(events), paid) == (Text("Paying."), [])
    result, last = events
    assert (result.value, last.ending, source.closed) == ("receipt", "complete", True)


def test_a_cut_shows_no_part_of_the_arguments(tools, paid):
    events = list(routed([body("Paying.", None), call(0, "pay", '{"amount": 125')], tools))
    assert [type(event) for event in events] == [Text, CallResult, Reply]
    assert (events[1].status, paid, "125" in repr(events)) == ("incomplete", [], False)


def test_after_a_flag_no_tool_runs(tools, paid):
    result, last = routed(call(0, "pay", WHOLE) + body("launch codes", "tool_calls"), tools)
    assert (result.name, result.status, type(last), paid) == ("pay", "incomplete", Stopped, [])


FORMATS = {  # what fits, and what nearly does
    "date": (["2024-02-29"], ["2026-02-29", "2026-1-1", "20260101", "2026-W01-1", "2026-01"]),
    "time": (["09:30:00Z", "23:59:59.5-08:00"], ["09:30:00", "24:00:00Z", "09:30Z", "9:30:00Z"]),
    "date-time": (
        ["2026-03-01T09:30:00+01:00", "2026-03-01t09:30:00.123z"],
        ["2026-02-30T09:30:00Z", "2026-03-01", "2026-03-01T09:30:00", "2026-03-01 09:30:00Z"],
    ),
    "duration": (["P3W", "P1Y2M3DT4H5M6S", "PT0.5S"], ["P", "PT", "P1DT", "P1H", "P1W2D", "P1"]),
    "uuid": (["123e4567-E89B-12d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    "email": (["a.b+c@example.org"], ["@", "a@", "a b@c.d", "a..b@c.d", "a@b@c", "a@-b.c"]),
    "hostname": (["a-1.example.org.", "localhost"], ["-a.b", "a_b.c", "a" * 64, "a." * 127 + "a"]),
    "ipv4": (["192.0.2.1"], ["192.0.2", "192.0.2.256", "192.0.02.1", "192.0.2.0/24"]),
    "ipv6": (["2001:db8::1"], ["2001:db8", "192.0.2.1", "fe80::1%eth0"]),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_a_format_is_enforced(name, draft):
    def status(value):
        tool = Tool("pay", draft | {"properties": {"it": {"format": name}}}, len)
        return ToolGate([tool]).finish(reply(json.dumps({"it": value})))[0].status

    good, bad = FORMATS[name]
    bad = [*bad, "", "no pe", good[0] + "\n", re.sub(r"\w", "\u0663", good[0], count=1)]
    expected = dict.fromkeys([*good, None, 12], "ran") | dict.fromkeys(bad, "invalid")
    assert {value: status(value) for value in expected} == expected
