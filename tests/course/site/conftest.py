import pytest

from harness.course.site.build import build_site


@pytest.fixture(scope="session")
def built_site(tmp_path_factory):
    """The browser edition, built once. The first run on a machine downloads its packages."""
    out = tmp_path_factory.mktemp("www") / "my class" / "café"
    assert build_site(out) == 0
    return out
