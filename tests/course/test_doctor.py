import errno
import os
import socket
from unittest import mock

import pytest

from harness.course import doctor as module
from harness.course.doctor import NotReady, doctor
from harness.course.workspace import fill
from harness.endpoint import PracticeEndpoint
from tests.course.lab_server import at_home, home
from tests.endpoint.raw import DIALECTS, gateway


@pytest.fixture(autouse=True)
def _own_variables():
    with mock.patch.dict(os.environ, at_home(home())):  # `doctor` changes them, as `start` does.
        yield


def states(output):
    return [
        line.split()[:2] for line in output.splitlines() if line[:4] in ("ok  ", "FAIL", "--  ")
    ]


@pytest.mark.slow
def test_a_ready_machine_passes_and_nothing_is_written(tmp_path, capsys):
    (startup := home() / "startup.py").write_bytes(b"import os; os._exit(1)")
    os.environ.update(PYTHONSTARTUP=str(startup), JUPYTERLAB_DIR=str(tmp_path))
    with PracticeEndpoint() as endpoint:
        assert doctor(tmp_path / "work", base_url=endpoint.url, model="any") == 0
    checks = ("Python", "kernel", "harness", "widgets", "folder", "server", "endpoint")
    assert states(capsys.readouterr().out) == [["ok", name] for name in checks]
    assert not list(tmp_path.iterdir())


def test_a_broken_library_fails_in_the_kernel_with_a_remedy(tmp_path, capsys, monkeypatch):
    for name in ("jiter", "ipywidgets"):
        (tmp_path / f"{name}.py").write_bytes(b"raise ImportError('half installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert doctor(tmp_path / "work") == 1
    output = capsys.readouterr().out
    assert states(output)[1:4] == [["ok", "kernel"], ["FAIL", "harness"], ["FAIL", "widgets"]]
    assert output.count("half installed") == output.count("Remedy: Delete the folder .venv") == 2


def test_a_kernel_that_dies_is_reported_and_the_rest_goes_on(tmp_path, capsys, monkeypatch):
    (tmp_path / "ipykernel_launcher.py").write_bytes(b"raise SystemExit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert doctor(tmp_path / "work") == 1
    assert [state for state, _ in states(capsys.readouterr().out)] == [
        "ok",
        "FAIL",
        "--",
        "--",
        "ok",
        "--",
    ]


@pytest.mark.slow
def test_a_jupyterlab_that_has_lost_its_page_is_not_ready(tmp_path):
    lost = f"import jupyterlab.labapp as a; a.get_app_dir = lambda: {str(tmp_path)!a}"
    (tmp_path / "sitecustomize.py").write_text(lost, encoding="utf-8")
    os.environ["PYTHONPATH"] = str(tmp_path)
    with pytest.raises(NotReady, match="page gives HTTP 500"):
        module._server(tmp_path / "work")


def test_a_full_disk_is_not_ready(tmp_path, monkeypatch):
    full = mock.mock_open()
    full().write.side_effect = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(module.tempfile, "TemporaryFile", full)
    with pytest.raises(NotReady, match="Make room"):
        module._folder(tmp_path)


@pytest.mark.parametrize("file", ["json.py", "pydantic.py", "harness/__init__.py"])
def test_a_file_that_hides_a_library_is_named(tmp_path, capsys, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    assert doctor(tmp_path) == 1
    said = capsys.readouterr().out
    assert f"{file.partition('/')[0]} in" in said
    assert "Delete the folder" not in said


@pytest.mark.parametrize("typed", [".venv/bin/python workshop.py", "half-sentence"])
def test_the_command_to_run_after_deleting_venv_is_not_in_it(monkeypatch, typed):
    monkeypatch.setattr(module, "COMMAND", typed)
    command = module._reinstall().split("`")[1]
    assert ("workshop.py" in command, ".venv" in command) == (True, False)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr(module, "LIBRARIES", ("json", "not_installed"))
    with pytest.raises(NotReady, match="lacks not_installed"):
        module._python()


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b'{"cells": [', b"\xff\xfe", b'\xef\xbb\xbf{"cells": []}']
)
def test_a_damaged_notebook_leads_to_fresh(tmp_path, content):
    fill(tmp_path)
    (tmp_path / "03_fool_the_gate.ipynb").write_bytes(content)
    with pytest.raises(NotReady, match="fresh 03_fool_the_gate"):
        module._folder(tmp_path)


def test_a_folder_that_takes_no_files_fails(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotReady, match=r"Nothing can be saved.*start DIR"):
        module._folder(tmp_path / "file" / "work")


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("401", "variable MY_KEY"),
        ("404", "(?s)ollama at /api/chat: HTTP 404.*says 404.*model's name"),
        ("400", "JSON schema"),
        ("429", "quota"),
        ("502", "server is failing"),
        ("cut", "ended as `cut`.*inspect"),
        ("error", "ended as `error`"),
    ],
)
def test_each_endpoint_failure_has_its_remedy(fault, remedy, monkeypatch):
    monkeypatch.setenv("MY_KEY", "not-a-real-key")
    with (
        PracticeEndpoint(faults=[fault]) as endpoint,
        pytest.raises(NotReady, match=remedy) as caught,
    ):
        module._endpoint(endpoint.url, "any", "MY_KEY")
    assert os.environ["MY_KEY"] not in str(caught.value)


def test_a_capped_reply_is_healthy_and_a_dead_port_is_not():
    with PracticeEndpoint(faults=["cap"]) as endpoint:
        assert "length" in module._endpoint(endpoint.url, "any", "MY_KEY")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(NotReady, match="Start the server"):
            module._endpoint(f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "any", "MY_KEY")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_finds_the_dialect_or_tries_only_the_one_named(dialect):
    with gateway(dialect) as (url, asked):
        assert f"in the {dialect} dialect" in module._endpoint(url, "any", "MY_KEY")
        asked.clear()
        module._endpoint(url, "any", "MY_KEY", dialect)
    assert asked == [dialect]


def test_an_endpoint_needs_a_model(tmp_path):
    with pytest.raises(ValueError, match="both --base-url and --model"):
        doctor(tmp_path, model="any")
