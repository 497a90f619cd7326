"""Fixtures for tests on the real stack. Nothing starts until a test asks for it."""

import itertools
import os
import shutil
from contextlib import suppress

import hypothesis
import pytest

from template_operator.stack.local import LocalStack
from template_operator.stack.nodes import SimulatedNodes
from template_operator.stack.temporal import TemporalServer
from tests.cluster.support import Tenant, Workflows
from tests.support import commands, release, schedule
from tests.support.chart_role import ChartRole
from tests.support.cluster import ApiError, Cluster
from tests.support.fault_proxy import FaultProxy
from tests.support.manifests import manifest
from tests.support.operator import Operator
from tests.support.webhook import Webhook

pytest.register_assert_rewrite("tests.support.scenarios")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.register_profile("explore", max_examples=5000, derandomize=False, deadline=None)
hypothesis.settings.load_profile("seeded")

_SHARED_OPERATOR = pytest.StashKey[Operator]()
_OWN_OPERATORS = pytest.StashKey[list[Operator]]()
_LOG_LINES = 60
_serial = itertools.count(1)

# The servers are written in Go. This trades memory for much of their time on the CPU.
os.environ.setdefault("GOGC", "300")
# Several stacks share the cores, so a server's further threads would only spin for work.
os.environ.setdefault("GOMAXPROCS", "1")


def pytest_addoption(parser):
    parser.addoption(
        "--release",
        action="store_true",
        help="test the last release's operator, commands and CRDs instead of this build's",
    )


def pytest_addhooks(pluginmanager):
    pluginmanager.register(schedule)
    pluginmanager.register(commands)


@pytest.fixture(scope="session", autouse=True)
def released(pytestconfig):
    """With `--release`, the release's folder, from which every child process then imports."""
    if not pytestconfig.getoption("release"):
        return None
    folder = release.install()
    os.environ.update(release.variables(folder))
    return folder


@pytest.fixture(scope="session")
def stack(tmp_path_factory, released):
    with LocalStack(tmp_path_factory.mktemp("stack")) as running:
        if released:
            release.apply_crds(released, running)
        yield running
    # The logs are small, and worth keeping after a failure.
    for database in ("etcd", "temporal"):
        shutil.rmtree(running.state_dir / database)


@pytest.fixture(scope="session")
def cluster(stack):
    """Has the namespaces `platform` and `provider`, which the operator trusts."""
    admin = Cluster(stack)
    for name in ("platform", "provider"):
        admin.apply(manifest("v1", "Namespace", name))
    return admin


@pytest.fixture(scope="session")
def operator(stack, cluster, pytestconfig):
    """The shared operator. A test may stop or kill it: it is started again for the next."""
    shared = pytestconfig.stash[_SHARED_OPERATOR] = Operator(stack, "operator").start()
    yield shared
    shared.stop()


@pytest.fixture
def new_operator(stack, cluster, request):
    """Pauses the shared operator. `new_operator("run", "--adopt-existing")` starts the test's own.

    Takes the arguments of `Operator`, and `wait=False` for one that is not expected to get ready.
    """
    own = request.node.stash[_OWN_OPERATORS] = []

    def start(*arguments, wait=True, **options):
        own.append(Operator(stack, f"operator-{next(_serial)}", *arguments, **options))
        return own[-1].start(wait)

    if shared := request.config.stash.get(_SHARED_OPERATOR, None):
        shared.stop()
    yield start
    for started in own:
        started.stop()


@pytest.fixture
def new_namespace(cluster):
    """Makes namespaces with unique names. After the test, their instances and Templates go.

    A namespace with labels goes too, since a later test could select it.
    """
    made = {}

    def make(prefix="test", labels=None):
        name = f"{prefix}-{next(_serial)}"
        made[name] = labels
        cluster.create(manifest("v1", "Namespace", name, labels=labels))
        return name

    yield make
    for name, labels in made.items():
        if labels or not _has_been_emptied(cluster, name):
            with suppress(ApiError):  # The test may have deleted it already.
                cluster.delete("Namespace", name)
        # Left there, it would be checked again at each sweep and each start of an operator.
        cluster.delete("Template", name, "platform", missing_ok=True)


def _has_been_emptied(cluster, namespace):
    """Deleting a namespace costs more than most tests do, so this deletes only our own kinds.

    It leaves a chart's instance, whose delete hook would wait for ever where no node runs it.
    """
    with suppress(ApiError):  # A strict policy refuses this for a child instance.
        instances = cluster.list("TemplateInstance", namespace)
        if not any("release" in each.get("status", {}) for each in instances):
            for kind in ("TemplateInstance", "Template"):
                cluster.delete(kind, None, namespace)
            return True
    return False


@pytest.fixture
def namespace(new_namespace):
    return new_namespace()


@pytest.fixture
def webhook(cluster, namespace, tmp_path):
    """An admission webhook for `namespace`."""
    with Webhook(cluster, namespace, tmp_path) as registered:
        yield registered


@pytest.fixture
def team(cluster, namespace, operator):
    """An app team with a namespace of its own, served by the shared operator."""
    return Tenant(cluster, namespace)


@pytest.fixture(scope="session")
def workflows(stack, cluster):
    return Workflows(stack, cluster)


@pytest.fixture(scope="module")
def nodes(stack, cluster):
    """Real workload controllers, and the simulated node of `dev --simulate-nodes`."""
    with SimulatedNodes(stack):
        yield
    # Without a kubelet they would never go, and nor would their namespaces.
    for pod in cluster.list("Pod"):
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
        with suppress(ApiError):
            cluster.patch(pod, {"metadata": {"finalizers": None}})
            cluster.request("DELETE", path, {"gracePeriodSeconds": 0})


@pytest.fixture(scope="module")
def chart_role(stack, cluster, operator, tmp_path_factory):
    """For a module, the operator has the Helm chart's role instead of every right."""
    with ChartRole(stack, cluster, tmp_path_factory.mktemp("role")) as role:
        yield role
    operator.stop()  # The next test gets one that remembers no refusal.


@pytest.fixture
def spare_temporal(tmp_path):
    """A server that a test may spoil. Ask for it before `new_operator`, which then stops first."""
    server = TemporalServer(tmp_path / "temporal")
    server.start(search_attributes=())  # As a user's own server begins.
    yield server
    server.stop(grace=0)


@pytest.fixture
def proxy(stack, tmp_path):
    """Ask for it before `new_operator`, so that it outlives the operators behind it."""
    with FaultProxy(stack, tmp_path) as running:
        yield running


@pytest.fixture(autouse=True)
def _shared_operator_survives(request):
    yield
    shared = request.config.stash.get(_SHARED_OPERATOR, None)
    if shared and shared.should_run and not shared.running:
        shared.should_run = False
        shared.process.check()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Resumes the shared operator before any fixture, of whatever scope, can need it."""
    shared = item.config.stash.get(_SHARED_OPERATOR, None)
    if shared and "operator" in item.fixturenames and not shared.running:
        shared.start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        operators = list(item.stash.get(_OWN_OPERATORS, []))
        if "operator" in item.fixturenames and _SHARED_OPERATOR in item.config.stash:
            operators.append(item.config.stash[_SHARED_OPERATOR])
        for each in operators:
            report.sections.append((f"The end of {each.log}", each.process.log_tail(_LOG_LINES)))
    return report
