"""Properties of the inventory, from which orphans are worked out."""

from dataclasses import replace
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from activities.plan.orphans import sort_unrendered
from activities.report.inventory import InventoryDraft
from activities.store.inventory import Inventory, entry_for
from crds.instance import TemplateInstanceStatus
from crds.refs import ObjectRef
from objects.ordering import in_tiers

refs = st.builds(
    ObjectRef,
    st.sampled_from(["v1", "v2", "apps/v1", "apps/v2", "example.com/v1"]),
    st.sampled_from(["Namespace", "ConfigMap", "Deployment", "Widget"]),
    st.sampled_from(["", "a", "b"]),
    st.sampled_from(["a", "b", "a/b"]),
)


def place(ref):
    group = ref.api_version.split("/")[0] if "/" in ref.api_version else ""
    return group, ref.kind, ref.namespace, ref.name


renders = st.lists(refs, unique_by=place, max_size=12)


def applied(*passes):
    status = TemplateInstanceStatus()
    for render in passes:
        InventoryDraft(status).include(entry_for(ref, None) for ref in render)
        InventoryDraft(status).put_first(entry_for(ref, None) for ref in render)
    return status


def orphans_in(status, rendered):
    decisions = [SimpleNamespace(key=ref.identity, live=None) for ref in rendered]
    plan = SimpleNamespace(owned=decisions, search=SimpleNamespace(entries=[]))
    snapshot = SimpleNamespace(render=SimpleNamespace(hooks=[], skipped_hooks=[]), looked_up=set())
    return [entry.ref for entry in sort_unrendered(Inventory(status), snapshot, plan).orphans]


@given(st.lists(renders, max_size=4), renders)
def test_orphans_are_all_that_was_ever_applied_and_is_not_rendered_now(earlier, now):
    orphans = orphans_in(applied(*earlier, now), now)
    ever = {place(ref) for render in earlier for ref in render}
    assert sorted(map(place, orphans)) == sorted(ever - set(map(place, now)))


@given(renders)
def test_another_version_makes_no_orphan(render):
    moved = [replace(ref, api_version=f"{ref.api_version}beta1") for ref in render]
    status = applied(render, moved)
    assert orphans_in(status, moved) == []
    assert [entry.ref for entry in status.rendered_resources] == moved


@given(renders, renders, st.data())
def test_only_what_is_gone_leaves_and_every_kept_kind_stays_tracked(earlier, now, data):
    status = applied(earlier, now)
    inventory = InventoryDraft(status)
    orphans = orphans_in(status, now)
    blocked = [ref for ref in orphans if data.draw(st.booleans())]
    gone = {ref.identity for ref in orphans if ref not in blocked}
    inventory.drop(gone)
    inventory.mark_blocked({ref.identity: "no" for ref in blocked})
    inventory.untrack(status.tracked_gvks)

    assert orphans_in(status, []) == now + blocked
    assert [entry.ref for entry in inventory.failed()] == blocked
    assert status.tracked_gvks == sorted({ref.gvk for ref in now + blocked})


@given(renders)
def test_tiers_keep_every_object_and_put_namespaces_first(render):
    ordered = [ref for tier in in_tiers(render, lambda ref: ref) for ref in tier]
    assert sorted(ordered, key=place) == sorted(render, key=place)
    is_namespace = [ref.kind == "Namespace" for ref in ordered]
    assert is_namespace == sorted(is_namespace, reverse=True)
