"""Every consumer in a released manual keeps its verdict."""

import json
import re
from pathlib import Path

import pytest

from harness.testing import assert_safe_to_stop
from tests.testing.test_sdks import SDKS, _no_certificates, need  # noqa: F401

pytestmark = pytest.mark.slow

RELEASES = sorted(Path(__file__).parent.glob("*/consumers.json"))
EXAMPLES = [
    pytest.param(list(blocks.items())[: number + 1], id=f"{path.parent.name}-{name}")
    for path in RELEASES
    for blocks in [json.loads(path.read_bytes())["blocks"]]
    for number, name in enumerate(blocks)
]
FAILS_AT = {"naive": "cap-closed@5", "save_then_check": "cap-closed@5"}


@pytest.mark.parametrize("blocks", EXAMPLES)
def test_an_example_keeps_its_verdict(blocks):
    name, code = blocks[-1]
    printed = []
    names = {"print": printed.append}
    if name in SDKS:  # A recipe only defines its consumer.
        package, options, *_ = SDKS[name]
        need(package)
        exec(code, names)
        assert_safe_to_stop(names[name], '{"é": 12}', **options)
        return
    exec("".join(re.findall(r"^(?:from|import) .*\n", "".join(dict(blocks).values()), re.M)), names)
    exec(code, names)
    stops = [re.search(r"not safe to stop at (\S+),", str(failure))[1] for failure in printed]
    assert stops == ([FAILS_AT[name]] if name in FAILS_AT else [])


@pytest.mark.parametrize("release", ["6447199", "ce51206"])
def test_notebook_5s_take_home_example_still_passes(release):
    path = Path(__file__).with_name(release) / "work" / "05_go_live.ipynb"
    cells = json.loads(path.read_bytes())["cells"]
    text = {cell["id"]: "".join(cell["source"]) for cell in cells}
    example = re.search(r"```python\n(.*?)```", text["05-take-home"], re.S)[1]
    exec("\n".join([text["setup"], text["live_pieces"], example]), {})
