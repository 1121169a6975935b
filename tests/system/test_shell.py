import shlex
import subprocess
from types import SimpleNamespace

import pytest

from harness.system import shell


def on(system, monkeypatch):
    monkeypatch.setattr(shell, "os", SimpleNamespace(name=system))
    return shell.quoted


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
