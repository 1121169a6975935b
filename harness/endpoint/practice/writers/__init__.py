"""Each module here defines one WRITER, and has the name of its reader in harness.wire.dialects."""

from importlib import import_module

from harness.endpoint.practice.writer import Writer
from harness.wire.dialects import DIALECTS

WRITERS: dict[str, Writer] = {
    name: import_module(f"{__name__}.{name.replace('-', '_')}").WRITER for name in DIALECTS
}
