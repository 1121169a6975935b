"""Whether this is still our own course, which some tests use as sample data."""

from harness.lessons.plan import SLOTS
from harness.notebook.outline import GRADED, VERSION

# If the kit's own course changes, change these, and mend the tests marked `shipped_course`.
IS_SHIPPED = (VERSION, [each.minutes for each in GRADED], [s.end for s in SLOTS.values()]) == (
    "3",
    [10, 20, 20, 20, 20],
    [9, 21, 29, 40, 43, 50, 62, 70, 78, 84],
)
WHY_SKIPPED = "it is written for the course as it was shipped"
