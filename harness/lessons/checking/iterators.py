"""Give an end to the endless iterators of `itertools`, while a student's code runs.

`list(itertools.count())` is one call into C. It runs no line that a LineLimit could count, and
not even Ctrl-C stops it.
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from harness.lessons.checking.line_limit import Endless

MAX_ITEMS = 100_000
_covered: list[int] = []  # the id of each namespace whose iterators now get an end


def _limited(kind: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    def make(*args: Any, **options: Any) -> Iterator[Any]:
        items = kind(*args, **options)
        if id(sys._getframe(1).f_globals) not in _covered:
            return items
        return itertools.chain(itertools.islice(items, MAX_ITEMS), _no_more(items))

    return make


def _no_more(items: Iterator[Any]) -> Iterator[Any]:
    for _ in items:
        raise Endless
    yield from ()


LIMITED = {kind: _limited(kind) for kind in (itertools.count, itertools.cycle, itertools.repeat)}


class IteratorLimit:
    """Replaces them in the module, and in each namespace that it covers, until it is closed."""

    def __init__(self) -> None:
        self._first = len(_covered)
        self._replaced: list[tuple[dict[str, Any], str, Any]] = []
        self._replace_in(vars(itertools))

    def cover(self, notebook: dict[str, Any]) -> None:
        if id(notebook) not in _covered:
            _covered.append(id(notebook))
            self._replace_in(notebook)

    def close(self) -> None:
        del _covered[self._first :]
        for namespace, name, original in self._replaced:
            namespace[name] = original

    def _replace_in(self, namespace: dict[str, Any]) -> None:
        for name, value in list(namespace.items()):
            if type(value) is type and value in LIMITED:
                self._replaced.append((namespace, name, value))
                namespace[name] = LIMITED[value]
