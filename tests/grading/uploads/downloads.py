"""Downloads, and the students that are found in them. No notebook is run."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from harness.grading.scoring import store
from harness.grading.scoring.copies import gather
from harness.grading.uploads import assign, identity_flags
from harness.grading.uploads.aliases import no_roster
from harness.grading.uploads.download import intake
from tests.grading.notebooks import CUT, GATE, Draft, handed_in, write_tree

ONE, TWO = Draft(CUT).data, Draft(GATE).data
PAIR = {f"{CUT}.ipynb": ONE, f"{GATE}.ipynb": TWO}
OTHER = Draft(CUT).write("replay", "other = 1").data


def hand_in(student, working_folder=None, first=ONE):
    return handed_in(student, working_folder, PAIR | {f"{CUT}.ipynb": first})


def prefixed(prefix):
    return {prefix + name: data for name, data in PAIR.items()}


def parcels_in(source, out, roster=no_roster):
    with intake(source, roster=roster) as found:
        return [store.keep(entry, out) for entry in found.entries]


def work_in(source):
    """Each student's id, and their files, sorted."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        return {
            each.id: gather(file for parcel in each.parcels for file in store.uploads(parcel, out))
            for each in assign.students(parcels_in(source, out))
        }


def found_in(source):
    """Each student's id, and the notebooks that were recognised in their files."""
    return {id: sorted(each.stem for each in work.copies) for id, work in work_in(source).items()}


def students(*downloads, roster=None):
    """By id, after each of these has been graded into one folder."""
    with tempfile.TemporaryDirectory() as scratch:
        root, roster = Path(scratch), roster.listed if roster else no_roster
        sources = (write_tree(root / f"{n}/submissions", each) for n, each in enumerate(downloads))
        parcels = itertools.chain.from_iterable(parcels_in(each, root, roster) for each in sources)
        found = {}
        for each in assign.students(parcels, roster):
            files = {parcel: store.uploads(parcel, root) for parcel in each.parcels}
            found[each.id] = replace(each, notes=(*each.notes, *identity_flags.a_class(files)))
        return found


def export(submissions):
    """Gradescope's, from each folder's submitters: their name, student id and address."""
    files, listing = {}, ""
    for folder, submitters in submissions.items():
        files |= prefixed(f"{folder}/")
        listing += f"{folder}:\n  :submitters:\n"
        for name, id, email in submitters:
            listing += f"  - :name: {name}\n    :sid: {id}\n    :email: {email}\n"
        listing += "  :created_at: 2026-03-02 14:05:09.123456000 Z\n  :score: 0.0\n"
        listing += "  :results: !ruby/hash:Results\n    output: |+\n      Done\n\n...\n"
    return files | {"submission_metadata.yml": f"---\n{listing}".encode()}
