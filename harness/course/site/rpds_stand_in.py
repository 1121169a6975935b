"""Stands in for `rpds` in the browser edition, so that jsonschema runs there unchanged.

rpds is compiled, and PyPI has no browser build of it. These are the three immutable collections
that jsonschema and referencing take from it, with the methods that they call. A change copies.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class HashTrieMap(Mapping[K, V]):
    def __init__(self, items: Any = ()) -> None:
        self._items: dict[K, V] = dict(items)

    def __getitem__(self, key: K) -> V:
        return self._items[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    @classmethod
    def convert(cls, items: Any) -> Self:
        return items if isinstance(items, cls) else cls(items)

    def insert(self, key: K, value: V) -> Self:
        return self.update({key: value})

    def update(self, items: Any) -> Self:
        return type(self)(self._items | dict(items))

    def remove(self, key: K) -> Self:
        rest = dict(self._items)
        del rest[key]
        return type(self)(rest)


class HashTrieSet(frozenset[K]):
    def insert(self, item: K) -> Self:
        return self.update([item])

    def update(self, items: Iterable[K]) -> Self:
        return type(self)(self.union(items))

    def discard(self, item: K) -> Self:
        return type(self)(self - {item})


class List(tuple[V, ...]):
    def push_front(self, item: V) -> Self:
        return type(self)((item, *self))
