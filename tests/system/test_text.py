import json
import random
import shlex
import subprocess
from types import SimpleNamespace

import pytest

from harness.system.text import escaped, is_cut_short, quoted

VALUES = [True, False, None, -1.5e-9, 12, float("nan"), float("-inf"), 'é\n"\\', "😀", [], {}]


@pytest.mark.parametrize("seed", range(20))
def test_every_proper_prefix_of_a_document_is_cut_short(seed):
    rng = random.Random(seed)
    doc = {"a": rng.sample(VALUES, 6), "é": {"b": rng.choice(VALUES)}}
    text = json.dumps(doc, ensure_ascii=seed % 2 == 0, indent=rng.choice([None, 1]))
    for whole in (text, text.encode("utf-8"), text.encode("utf-16")):
        assert [cut for cut in range(2, len(whole) + 1) if not is_cut_short(whole[:cut])] == [
            len(whole)
        ]


@pytest.mark.parametrize("text", ['{"a": "b\n', '{"a": tr\0\0', "[1,\r\n", "1.", "-", ""])
def test_padding_does_not_hide_a_cut(text):
    assert is_cut_short(text)


@pytest.mark.parametrize(
    "text", ["{} t", "{}{", "[1 t", "[x", "{a", '{"a" 1', '["\\uZ', "[1,]", b'["\xff', "12", "<p"]
)
def test_what_no_more_text_could_mend_is_not_cut_short(text):
    assert not is_cut_short(text)


@pytest.mark.parametrize("keep_layout", [False, True])
def test_control_characters_are_shown_and_never_obeyed(keep_layout):
    shown = escaped("Zoë\x1b[2J\r\x9b\u202e", keep_layout=keep_layout)
    assert shown == r"Zoë\x1b[2J\r\x9b\u202e"


def test_a_names_spaces_and_joiners_are_kept_only_on_request():
    text = "山田\u3000太郎\u200c\n\t"
    assert escaped(text, keep_layout=True) == text
    assert escaped(text) == r"山田\u3000太郎\u200c\n\t"


def on(system, monkeypatch):
    monkeypatch.setattr("harness.system.text.os", SimpleNamespace(name=system))
    return quoted


@pytest.mark.parametrize(
    "word", ["", "a b", '{"to": "al"}', "C:\\my work\\", 'a \\\\"b', "it's $5"]
)
def test_a_word_reaches_the_program_as_it_was(word, monkeypatch):
    assert shlex.split(on("posix", monkeypatch)("run", word)) == ["run", word]
    assert on("nt", monkeypatch)("run", word) == subprocess.list2cmdline(["run", word])


def test_on_windows_what_a_shell_would_act_on_is_quoted_and_a_path_is_not(monkeypatch):
    assert (
        on("nt", monkeypatch)("C:\\work\\a.py", "R&D", "cut,ok") == 'C:\\work\\a.py "R&D" "cut,ok"'
    )
