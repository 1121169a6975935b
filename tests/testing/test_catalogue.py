"""The sweep's verdict on consumers as teams write them.

The plain server shows first that a label is true, with no help from the harness. Then the sweep
must agree with the label.
"""

import asyncio
import inspect
import threading
from collections import Counter
from contextlib import suppress

import pytest

from harness import testing
from harness.wire import ToolCall
from tests.sdks import load_no_certificates
from tests.testing.catalogue import (
    agents,
    endings,
    interruptions,
    parsers,
    pipelines,
    retries,
    stores,
)
from tests.testing.catalogue.clients import opened
from tests.testing.catalogue.entry import PACKAGES, Entry, rows
from tests.testing.plain_server import Call, serving, whole

# As an error, google-genai's warning would make a consumer refuse a reply that it really takes.
pytestmark = pytest.mark.filterwarnings("ignore:.* is not a valid FinishReason:UserWarning")

THEMES = (endings, retries, pipelines, agents, parsers, interruptions, stores)
ENTRIES = [each for theme in THEMES for each in vars(theme).values() if isinstance(each, Entry)]
UNSAFE = [entry for entry in ENTRIES if entry.script]
SOUND = [entry for entry in ENTRIES if not entry.script]


def each_of(entries):
    cases = [
        pytest.param(entry, id=entry.name, marks=[] if entry.quick else [pytest.mark.slow])
        for entry in entries
    ]
    return pytest.mark.parametrize("entry", cases, indirect=True)


@pytest.fixture
def entry(request, monkeypatch):
    package = request.param.package
    pytest.importorskip(package, reason=f"needs {package}, from requirements-dev.txt")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    load_no_certificates(monkeypatch)
    rows.clear()
    with opened:
        yield request.param


@pytest.fixture
def _no_proxy(monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "*")


def commit_on(script, entry, *, cancel=False):
    """Run the consumer against the plain server, and wait for what it does in the background."""
    threads, returned = set(threading.enumerate()), None
    with serving(script) as server:
        url = server.url + ("/v1" if entry.dialect.startswith("openai") else "")
        with suppress(Exception, asyncio.CancelledError):  # Raising commits nothing.
            returned = entry.consumer(url)
            if inspect.isawaitable(returned):
                coroutine, returned = returned, None
                returned = asyncio.run(finish(coroutine, server.went_silent if cancel else None))
    assert server.requests >= len(script), "part of the script was not played"
    stores.pool().shutdown()
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)
    return entry.observe() if entry.observe else returned


async def finish(coroutine, cancel_after):
    task = asyncio.create_task(coroutine)
    if cancel_after:
        await asyncio.to_thread(cancel_after.wait, 30)
        for _ in range(50):  # The bytes are sent. Many short turns let a busy machine read them.
            await asyncio.sleep(0.002)
        task.cancel()
    await asyncio.wait([task])
    await asyncio.gather(*stores.tasks)
    return task.result()


def sweep(entry):
    options = {name: getattr(entry, name) for name in ("dialect", "observe", "allow", "stall")}
    options = {name: value for name, value in options.items() if value is not None}
    payload, *later = entry.turns
    if later:
        turns = [ToolCall(*turn) if isinstance(turn, Call) else turn for turn in entry.turns]
        payload = testing.Conversation(*turns)
    elif isinstance(payload, Call):
        options["tool"], payload = payload
    testing.assert_safe_to_stop(entry.consumer, payload, **options)


@each_of(ENTRIES)
@pytest.mark.usefixtures("_no_proxy")
def test_whole_replies_give_the_right_value(entry):
    assert commit_on([whole(turn) for turn in entry.turns], entry) == entry.right


@each_of(UNSAFE)
@pytest.mark.usefixtures("_no_proxy")
def test_an_unsafe_consumer_really_commits_a_wrong_value(entry):
    assert entry.wrong not in (None, [], entry.right)
    assert commit_on(entry.script, entry, cancel=entry.cancel) == entry.wrong


@each_of(UNSAFE)
def test_the_sweep_fails_an_unsafe_consumer(entry):
    with pytest.raises(AssertionError, match="not safe to stop at"):
        sweep(entry)


@each_of(SOUND)
def test_the_sweep_passes_a_sound_consumer(entry):
    sweep(entry)


@pytest.mark.parametrize(
    ("entries", "in_all", "in_each"), [(UNSAFE, 40, 5), (SOUND, 28, 2)], ids=["unsafe", "sound"]
)
def test_the_catalogue_covers_every_dialect(entries, in_all, in_each):
    dialects = Counter(entry.dialect for entry in entries)
    assert dialects.total() >= in_all
    assert dialects.keys() == PACKAGES.keys()
    assert min(dialects.values()) >= in_each
    assert {entry.package for entry in entries} >= {
        *PACKAGES.values(),
        "httpx2",
        "langchain_openai",
    }
    assert any(inspect.iscoroutinefunction(entry.consumer) for entry in entries)


def test_each_entry_has_its_own_name_and_says_what_it_shows():
    assert len({entry.name for entry in ENTRIES}) == len(ENTRIES)
    assert all(entry.consumer.__doc__ for entry in ENTRIES)


def test_the_quick_entries_need_only_openai():
    assert {entry.package for entry in ENTRIES if entry.quick} == {"openai"}
