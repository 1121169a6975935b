"""Every limit that grading sets. docs/grading.md states them."""

import os

MEGABYTE = 2**20
MEMORY_VARIABLE = "HALF_SENTENCE_MEMORY_MB"  # The Gradescope autograder sets a lower limit.

# What a student may hand in.
NOTEBOOK_BYTES = 20 * MEGABYTE
ZIP_BYTES = 100 * MEGABYTE  # Unpacked, with the zips inside it.
ZIP_FILES = 5000
ZIP_DEPTH = 3
COPIES = 20  # Different copies of one notebook that are run.
OWN_FILES = 50  # A student's own modules that one notebook may use.
OWN_FILE_BYTES = MEGABYTE

# What their code may use. Time is counted on the processor first, so that a busy machine
# costs nobody a mark; the clock is for code that sleeps.
CELL_SECONDS = 5.0
CELL_CLOCK_FACTOR = 4
NOTEBOOK_CLOCK_FACTOR = 36
MEMORY_BYTES = int(os.environ.get(MEMORY_VARIABLE, 1024)) * MEGABYTE
MEMORY_MARGIN = MEMORY_BYTES // 4  # Linux refuses more than this above the limit, at once.
FILE_BYTES = 64 * MEGABYTE  # For one file that it writes, and in the sandbox for all of them.
OUTPUT_CHARACTERS = 10_000  # Kept from each cell.
MESSAGE_BYTES = MEGABYTE
