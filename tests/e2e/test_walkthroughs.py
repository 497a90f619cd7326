"""The pages that show workloads, followed word for word."""

import re

import pytest

from tests.support.pages import follow

pytestmark = pytest.mark.early


def test_from_one_template_to_a_staged_fleet(stack, namespace, tmp_path):
    said = follow("docs/rollouts.md", stack, namespace, tmp_path)

    assert re.search(r"(?s)Revision 2: RolledBack.*/shop-staff +Degraded.*keeps crashing", said[2])
    assert "Revision 3: Complete" in said[3]


def test_a_database_a_migration_and_an_app(stack, namespace, tmp_path):
    assert "WaveFailed" in "".join(follow("docs/order.md", stack, namespace, tmp_path))


def test_jobs(stack, namespace, tmp_path):
    assert len(follow("docs/guides/jobs.md", stack, namespace, tmp_path)) == 3
