import pytest

from agentci_core.baselines.store import open_store
from agentci_core.support.git import Repo

HEAVY = pytest.mark.heavy


@pytest.fixture(
    params=["local", "git", "git with origin", *(pytest.param(kind, marks=HEAVY) for kind in ("s3", "app"))]
)
def stores(request, project, tmp_path):
    """A store, and a way into it that checks nothing."""
    project.git("init", "-q")
    if request.param == "s3":
        return [open_store(f"s3://{request.getfixturevalue('minio').new_bucket()}/team", project.root, None)] * 2
    if request.param == "app":
        api = request.getfixturevalue("api")
        api.become()
        return [open_store(address, project.root, None) for address in (api.url, api.prefix())]
    if request.param == "git with origin":
        project.git("init", "-q", "--bare", str(tmp_path / "origin.git"))
        project.git("remote", "add", "origin", str(tmp_path / "origin.git"))
    return [open_store(request.param.split()[0], project.root, Repo(project.root))] * 2


@pytest.fixture
def store(stores):
    return stores[0]
