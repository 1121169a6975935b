"""Which parcels are one student's. That depends on the set of parcels, and not their order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.grading.notes import Note
from harness.grading.parcels import Parcel


@dataclass(frozen=True)
class Student:
    id: str
    name: str
    parcels: tuple[Parcel, ...]  # Sorted.
    notes: tuple[Note, ...] = ()


def students(parcels: Iterable[Parcel]) -> list[Student]:
    """Each parcel goes to just one student, and no two students have the same id."""
    by_id: dict[str, list[Parcel]] = defaultdict(list)
    for parcel in sorted(set(parcels)):
        by_id[parcel.who.id].append(parcel)
    return [Student(id, max(p.who.name for p in own), tuple(own)) for id, own in by_id.items()]
