"""Renders a chart, so that it gets new generated values exactly when `helm upgrade` would run."""

import asyncio
import time
from dataclasses import replace

from activities.read.chart_runs import ChartRuns
from activities.read.chart_values import settle_values
from activities.read.helm_release import NextHelmRelease, next_helm_release
from activities.read.rendered import Render, Rendering, with_marks
from activities.read.revision import staging_of
from activities.runtime.failure import Failure
from activities.store.saved_render import KeptHelmRelease
from crds.base import Json
from crds.names import GENERATED_ANNOTATION
from crds.refs import Identity, ObjectRef
from objects.ownership import annotations_of
from rendering.generated.charts import Keeper, Renders, generated_objects
from rendering.generated.settling import EVERY_OBJECT, IGNORED
from rendering.hooks import is_hook


async def render_chart(rendering: Rendering) -> tuple[Render, NextHelmRelease]:
    """Raises Failure."""
    values = await settle_values(rendering)
    release = await next_helm_release(rendering, values)
    rendering.for_release(release.facts)
    saved = await rendering.saved_if_current(release.identity)
    if saved and saved.api_groups is not None:
        return saved, release
    render = await _render(rendering, ChartRuns(rendering, values.memory), release)
    stable = _release_to_return_to(rendering, release)
    return replace(render, generated=values.memory, stable_release=stable), release


async def _render(rendering: Rendering, runs: ChartRuns, release: NextHelmRelease) -> Render:
    kept, generators = _kept_release(rendering, release), await runs.generators()
    objects = fresh = await runs.run()
    generated: set[Identity] = set()
    if kept or any(generators):
        if rendering.history.rotated:
            fresh = await runs.run_without_own_secrets() or fresh
        # This comes between the two others, so a time on which they agree is the same in it.
        repeated = await runs.repeat(kept, fresh) if kept and generators.has_clock else []
        if generators.has_clock and rendering.history.inventory:
            # The wait makes a timestamp differ in the next run.
            await asyncio.sleep(1 - time.time() % 1)
        again = await runs.run_again()
        generated = {ObjectRef.of(obj).identity for obj, _ in generated_objects(fresh, again)}
        renders = Renders(fresh, fresh, again, [], repeated)
        objects = await _keep_values(rendering, runs, renders, release, kept)
    if generators.has_random:
        generated |= _read_back(rendering, fresh)
    marked = with_marks(objects, lambda n: ObjectRef.of(fresh[n]).identity in generated)
    # A kept object may bear the marks of an earlier Template.
    prepared = await rendering.prepare(marked) if kept else marked
    return Render(
        [obj for obj in prepared if not is_hook(obj)],
        [obj for obj in prepared if is_hook(obj)],
        runs.skipped_hooks,
        chart_generates=bool(generated) or generators.has_clock,
        api_groups=await runs.api_groups(),
        drops_stray_fields=runs.spec.version == "v3",
        chart_environment=runs.environment() if generators.has_clock else None,
    )


async def _keep_values(
    rendering: Rendering,
    runs: ChartRuns,
    renders: Renders,
    release: NextHelmRelease,
    kept: KeptHelmRelease | None,
) -> list[Json]:
    """Takes the values from the kept Helm release, and from live objects that it does not cover."""
    has_clock, is_rotation = (await runs.generators()).has_clock, bool(rendering.history.rotated)
    is_change = release.is_change and rendering.instance.status.release is not None
    # `diff` can't read the saved render, but a pass would find it and renew the values.
    renews_all = is_change and rendering.history.is_estimate
    keeper = Keeper(
        renews=rendering.rotates,
        renews_checksums=is_rotation or (is_change and not kept),
        keeps_dates=has_clock and not renders.repeated and not is_change,
    )
    live = await runs.live_versions(renders, keeps_dates=keeper.keeps_dates, only_fixed=renews_all)
    # A kept Helm release has the values of the ignored fields too, and all others besides.
    earlier = [*kept["objects"], *(obj for obj in live if IGNORED not in obj)] if kept else live
    objects: list[Json] = renders.fresh
    if earlier:
        renders = renders._replace(kept=earlier)
        objects = await asyncio.to_thread(keeper.keep, renders)
    if is_rotation or (is_change and not kept):
        return objects
    return await _keep_checksums(runs, objects, kept["objects"] if kept else None)


async def _keep_checksums(
    runs: ChartRuns, objects: list[Json], kept: list[Json] | None
) -> list[Json]:
    """Keeps what was random only until the chart could find its own password, as a checksum is."""
    blind = runs.before_it_found(kept, objects)
    if blind is None:
        return objects
    try:
        renders = Renders(objects, await blind.run(), await blind.run(), kept)
    except Failure:  # A chart may insist on finding it.
        return objects
    if kept is None:
        renders = renders._replace(kept=await runs.live_versions(renders))
    return await asyncio.to_thread(Keeper().keep, renders)


def _read_back(rendering: Rendering, fresh: list[Json]) -> set[Identity]:
    """Finds the objects that may hold a value which the chart generated once and now looks up."""
    identities, saved = {ObjectRef.of(obj).identity for obj in fresh}, rendering.saved
    asked = identities & rendering.lookups.asked
    if saved is None or saved.generated is None:
        # Any other object may have a copy of what was found.
        is_found = asked & {ObjectRef.of(obj).identity for obj in rendering.lookups.found}
        return identities if is_found else asked
    return asked | {
        ObjectRef.of(obj).identity
        for obj in (*saved.objects, *saved.hooks)
        if annotations_of(obj).get(GENERATED_ANNOTATION) == "true"
    }


def _kept_release(rendering: Rendering, release: NextHelmRelease) -> KeptHelmRelease | None:
    """Returns the earlier render whose generated values stay, or None for a new Helm release."""
    saved, rotated = rendering.saved, rendering.history.rotated
    if saved is None or EVERY_OBJECT in rotated:
        return None
    # If the render was saved without its identity, only the status can tell.
    known, identity = saved.release_identity, release.identity_before_rotation
    if known == identity if known else rotated or not release.is_change:
        return saved.as_helm_release()
    staging, stable = staging_of(rendering.basis.template), saved.stable_release
    if staging and stable and staging.number != saved.revision:
        return stable if stable["identity"] == identity else None
    return None


def _release_to_return_to(rendering: Rendering, release: NextHelmRelease) -> KeptHelmRelease | None:
    """Keeps the render of the revision that the instance leaves, if that was ever stable."""
    saved, staging = rendering.saved, staging_of(rendering.basis.template)
    if saved is None or staging is None or rendering.history.rotated:
        return None
    leaves = saved.release_identity != release.identity and staging.number != saved.revision
    was_stable = saved.revision is None or saved.revision in staging.completed
    return saved.as_helm_release() if leaves and was_stable else saved.stable_release
