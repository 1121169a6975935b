"""What a student calls: check, hint, show_solution, predict and go_live."""

from html import escape

import pytest

from harness import classroom
from harness.endpoint import PracticeEndpoint
from harness.endpoint.client.calls import capture
from harness.lessons.misconceptions import HINTS, MISCONCEPTIONS
from harness.lessons.predictions import QUESTIONS
from harness.lessons.props.clients import RECORDINGS
from harness.notebook.answers import solution_source
from harness.notebook.ipynb import MIME
from harness.notebook.outline import TASKS

OVERSHOOTS = "def replay(p, cut, size=5): return [p[i:i + size] for i in range(0, cut, size)]"
KEY = "sk-not-a-real-key-0123456789"


@pytest.fixture
def outputs(monkeypatch, tmp_path):
    bundles = []
    monkeypatch.setattr(classroom, "display", lambda bundle, raw: bundles.append(bundle))
    monkeypatch.setattr(classroom, "_latest", {})
    monkeypatch.setattr(classroom, "_hints_seen", {})
    monkeypatch.chdir(tmp_path)
    return bundles


def check(task, source):
    exec(f"{source}\ncheck({task!r})", {"check": classroom.check})


def test_hints_come_in_three_steps_and_start_again_from_a_new_failure(outputs):
    for step in (0, 1, 2, 2):
        classroom.hint("replay")
        assert f"Hint {step + 1} of 3. {HINTS['replay'][step]}" in outputs[-1]["text/plain"]
        assert ("show_solution" in outputs[-1]["text/plain"]) == (step == 2)
    with pytest.raises(classroom.CheckFailed):
        check("replay", OVERSHOOTS)
    classroom.hint("replay")
    first = f"Hint 1 of 3. {MISCONCEPTIONS['replay.overshoot'].asks}"
    assert outputs[-1]["text/plain"].splitlines()[:-1] == [first]


def test_the_solution_shown_passes_its_check(outputs):
    classroom.show_solution("replay")
    check("replay", outputs[-1]["text/plain"])
    assert outputs[-1][MIME]["passed"]


@pytest.mark.parametrize("task", TASKS)  # Also those with no points, and those to repair.
def test_every_task_has_a_hint_and_a_solution_with_no_markers(outputs, task):
    classroom.hint(task)
    classroom.show_solution(task)
    hint, solution = (each["text/plain"] for each in outputs)
    assert hint.startswith(f"Hint 1 of 3. {HINTS[task][0]}")
    assert TASKS[task].defines in solution
    assert "SOLUTION" not in solution
    assert "# was:" not in solution


@pytest.mark.parametrize("part", ["report_html", "help_steps", "below_a_check"])
def test_a_crash_in_the_drawing_does_not_hide_the_verdict(outputs, monkeypatch, part):
    monkeypatch.setattr(f"harness.classroom.{part}", lambda *args: 1 / 0)
    with pytest.raises(classroom.CheckFailed):
        check("replay", OVERSHOOTS)
    assert outputs[-1][MIME]["misconception"] == "replay.overshoot"


def test_what_a_student_returns_stays_text(outputs):
    with pytest.raises(classroom.CheckFailed):
        check("fool", "def fool(): return '<img src=x onerror=alert(1)>'")
    assert "&lt;img" in outputs[-1]["text/html"]
    assert "<img" not in outputs[-1]["text/html"]


@pytest.mark.parametrize("given", ["gates", 3, None, print, ["gate"]])
@pytest.mark.parametrize("call", ["check", "hint", "show_solution", "mine"])
def test_an_unknown_task_lists_the_real_ones_with_no_traceback(call, given):
    with pytest.raises(ValueError, match=", ".join(TASKS)) as raised:
        getattr(classroom, call)(given)
    assert raised.value._render_traceback_() == [str(raised.value)]


class OnceGate:
    pass


@pytest.mark.parametrize("given", ["OnceGate", " Commit_Once ", OnceGate, OnceGate()])
def test_a_task_may_be_named_by_what_it_defines(outputs, given):
    classroom.hint(given)
    classroom.show_solution(given)
    assert HINTS["commit_once"][0] in outputs[0]["text/plain"]
    assert outputs[1]["text/plain"].startswith("class OnceGate")


def test_only_a_failed_check_has_help_and_each_step_holds_the_next(outputs):
    with pytest.raises(classroom.CheckFailed):
        check("replay", OVERSHOOTS)
    steps = outputs[-1]["text/html"].split("<details>")
    assert ["</details>" in step for step in steps] == [False, False, False, True]
    assert MISCONCEPTIONS["replay.overshoot"].asks in steps[1]
    assert escape(solution_source(TASKS["replay"])) in steps[3]
    assert "min(" not in outputs[-1]["text/plain"] + str(outputs[-1][MIME])
    check("replay", solution_source(TASKS["replay"]))
    assert "<details" not in outputs[-1]["text/html"]


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_prediction_has_one_right_choice_and_keeps_it_back(name):
    choices = QUESTIONS[name].choices
    assert sum(choice.right for choice in choices) == 1
    assert not any(choice.why in str(classroom.predict(name)) for choice in choices)


def test_recordings_say_where_they_came_from():
    notes = {path.stem: classroom.load_recording(path.stem).note for path in RECORDINGS.iterdir()}
    derived = {name for name, note in notes.items() if not note.startswith("Recorded from")}
    assert derived == {"dropped"}
    whole, dropped = map(classroom.load_recording, ("whole", "dropped"))
    assert whole.body.startswith(dropped.body)


def test_a_live_call_is_recorded_without_its_key_and_replaces_nothing(
    outputs, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr("harness.views.recordings.getpass", lambda prompt: KEY)
    with PracticeEndpoint("[1]") as endpoint:
        for _ in range(2):
            assert (
                classroom.go_live(endpoint.url, "m", "hi", ask_for_key=True).reply().text == "[1]"
            )
    saved = sorted(tmp_path.iterdir())
    assert [path.name for path in saved] == ["live-1.jsonl", "live-2.jsonl"]
    assert KEY not in capsys.readouterr().out + saved[0].read_text(encoding="utf-8")


def test_an_error_status_falls_back_and_says_why(outputs, capsys):
    with PracticeEndpoint("[1]", faults=["502"]) as endpoint:
        recording = classroom.go_live(endpoint.url, "m", "hi", fallback="capped")
    assert recording.reply().ending == "length"
    assert "502 Bad Gateway" in capsys.readouterr().out


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic", "ollama"])
def test_an_instructors_recording_is_a_fallback_in_any_dialect(outputs, tmp_path, dialect):
    with PracticeEndpoint('{"to": "Zoë"}') as endpoint:
        capture(endpoint.url, "m", "hi", dialect=dialect, out=tmp_path / "mine.jsonl")
    recording = classroom.go_live("", "", "hi", fallback="mine.jsonl")
    notebook = {"MODEL": "any"}
    exec(solution_source(TASKS["live_pieces"]), notebook)
    pieces = notebook["live_pieces"](classroom.recorded_client(recording), "hi")
    assert "".join(pieces) == recording.reply().text == '{"to": "Zoë"}'


@pytest.mark.parametrize("content", [None, b"<html>Bad gateway</html>"])
def test_an_unusable_fallback_is_named_and_replaced(outputs, tmp_path, capsys, content):
    if content:
        (tmp_path / "mine.jsonl").write_bytes(content)
    assert classroom.go_live("", "", "hi", fallback="mine.jsonl").reply().ending == "complete"
    assert "The fallback cannot be used" in capsys.readouterr().out
