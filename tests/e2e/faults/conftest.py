import pytest

from tests.e2e.faults.harness import WatchedProject


@pytest.fixture
def project(tmp_path):
    watched = WatchedProject(tmp_path / "project", tmp_path / "temporary")
    yield watched
    watched.check()


@pytest.fixture(autouse=True)
def has_a_row(request):
    in_table = request.node.get_closest_marker("fault") or request.module.__name__.endswith("test_table")
    assert in_table, "Give this case its row in docs/internals/faults.md with `fault`."
