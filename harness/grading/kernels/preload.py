"""Load early what the kit would load on first use, so that it never costs a student's time."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from harness.lessons.loading import BrokenTask, lesson_for
from harness.lessons.props.clients import scripted_client

USED_BY_CELLS = (
    "harness.guards",
    "harness.testing",
    "harness.views",
    "ipywidgets",
    "jiter",
)


def preload(task_ids: Iterable[str], modules: Iterable[str] = ()) -> None:
    """This only saves time later, so a module or a task that does not load is passed over."""
    for module in (*USED_BY_CELLS, *modules):
        with suppress(ImportError):
            import_module(module)
    props: list[object] = []
    for task_id in task_ids:
        with suppress(BrokenTask):
            props += lesson_for(task_id).props.values()
    if scripted_client in props:  # The SDK imports much of itself during its first call.
        with suppress(Exception):
            create = scripted_client(["a"], "stop").chat.completions.create
            list(create(model="any", messages=[{"role": "user", "content": "a"}], stream=True))
