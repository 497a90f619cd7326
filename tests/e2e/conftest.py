"""Points the usual fixtures at the cluster that `make e2e` has prepared."""

import os
import secrets

import pytest

from tests.e2e.session import FOLDER_VARIABLE, Attached
from tests.e2e.support import Team
from tests.support.cluster import Cluster
from tests.support.manifests import manifest


@pytest.fixture(scope="session")
def stack():
    if FOLDER_VARIABLE not in os.environ:
        pytest.exit("These tests run through: make e2e", returncode=2)
    return Attached(os.environ[FOLDER_VARIABLE])


@pytest.fixture(scope="session")
def cluster(stack):
    return Cluster(stack)


@pytest.fixture
def namespace(cluster):
    made = cluster.create(manifest("v1", "Namespace", f"e2e-{secrets.token_hex(4)}"))
    cluster.wait_exists("ServiceAccount", "default", made["metadata"]["name"])
    yield made["metadata"]["name"]
    cluster.delete(made)


@pytest.fixture
def team(cluster, namespace):
    return Team(cluster, namespace)
