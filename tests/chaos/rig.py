"""All that a campaign acts on and looks at."""

import time
from collections import Counter
from contextlib import ExitStack

from tests.chaos.backups import Backups
from tests.chaos.fleet import Fleet
from tests.chaos.histories import Histories
from tests.chaos.ledger import Ledger
from tests.chaos.manifests import Charts
from tests.chaos.model import World
from tests.chaos.role import Role
from tests.chaos.rollouts import Rollouts
from tests.chaos.sets import Sets
from tests.chaos.users import Users
from tests.support.cluster import Cluster
from tests.support.helm_repositories import HttpRepository
from tests.support.temporal_view import TemporalView


class Rig:
    """A context manager. `env` picks the operator's build."""

    def __init__(self, stack, env):
        folder = stack.state_dir
        (folder / "charts").mkdir()
        self.stack = stack
        self.tally = Counter()
        self.world = World()
        self.cluster = Cluster(stack)
        self.temporal = TemporalView(stack)
        self.histories = Histories(self.temporal, folder / "histories", env)
        self.repository = HttpRepository()
        self.ledger = Ledger(stack)
        self.rollouts = Rollouts(stack, self.cluster, self.tally)
        self.sets = Sets(stack, self.cluster, self.tally)
        self.fleet = Fleet(stack, env)
        self.users = Users(
            stack, self.cluster, self.world, Charts(self.repository, folder / "charts")
        )
        self.role = Role(self.cluster, self.users)
        self.backups = Backups(self.cluster, self.world, self.users, self.fleet)
        self._cleanup = ExitStack()

    def __enter__(self):
        self.role.install()
        with ExitStack() as cleanup:
            for part in (self.repository, self.ledger, self.rollouts, self.sets, self.fleet):
                cleanup.enter_context(part)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def say(self, line):
        """Into the journal of edits and faults."""
        with (self.stack.state_dir / "logs" / "campaign.log").open("a") as journal:
            journal.write(f"{time.strftime('%T', time.gmtime())} {line}\n")
