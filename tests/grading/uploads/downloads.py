"""Downloads, and the students that are found in them. No notebook is run."""

import tempfile
from dataclasses import replace
from pathlib import Path

from harness.grading.scoring.copies import StudentFiles
from harness.grading.uploads.assign import assign, no_roster
from harness.grading.uploads.download import read_uploads
from harness.grading.uploads.identity_flags import several_people
from tests.grading.notebooks import CUT, GATE, Draft, handed_in, write_tree

ONE, TWO = Draft(CUT).data, Draft(GATE).data
PAIR = {f"{CUT}.ipynb": ONE, f"{GATE}.ipynb": TWO}
OTHER = Draft(CUT).write("replay", "other = 1").data


def hand_in(student, working_folder=None, first=ONE):
    return handed_in(student, working_folder, PAIR | {f"{CUT}.ipynb": first})


def prefixed(prefix):
    return {prefix + name: data for name, data in PAIR.items()}


def work_in(source):
    """Each student's id, and their files, sorted."""
    with tempfile.TemporaryDirectory() as scratch:
        out, found = Path(scratch), {}
        for each in assign(read_uploads(source, out).submissions):
            found[each.id] = work = StudentFiles()
            work.add(file for submission in each.submissions for file in submission.uploads(out))
        return found


def found_in(source):
    """Each student's id, and the notebooks that were recognised in their files."""
    return {id: sorted(each.stem for each in work.copies) for id, work in work_in(source).items()}


def students(*downloads, roster=None):
    """By id, after each of these has been graded into one folder."""
    with tempfile.TemporaryDirectory() as scratch:
        root, roster = Path(scratch), roster.listed if roster else no_roster
        sources = (write_tree(root / f"{n}/submissions", each) for n, each in enumerate(downloads))
        submissions = [s for each in sources for s in read_uploads(each, root, roster).submissions]
        found = {}
        for each in assign(submissions, roster):
            files = {submission: submission.uploads(root) for submission in each.submissions}
            found[each.id] = replace(each, notes=(*each.notes, *several_people(files)))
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
