"""Each module has a fixture `before`, which sets a scene under a release and then upgrades."""

import pytest

from tests.support import release
from tests.support.cluster import Cluster
from tests.support.temporal_view import TemporalView
from tests.upgrade.dev import Dev


@pytest.fixture(scope="module", params=release.COMMITS)
def released_version(request):
    return request.param


@pytest.fixture(scope="module")
def dev(tmp_path_factory, released_version):
    """Fails, and never skips, in a checkout that lacks the release."""
    made = Dev(tmp_path_factory.mktemp("upgrade"), released_version)
    try:
        made.start_release()
        yield made
    finally:
        made.stop()


@pytest.fixture(scope="module")
def cluster(dev, before):
    return Cluster(dev)


@pytest.fixture(scope="module")
def temporal(dev, before):
    return TemporalView(dev)
