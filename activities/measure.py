"""This step takes one measurement of each metric of a stage that is due. It writes nothing."""

import time

from activities.outbound.calls import CallFailed
from activities.outbound.prometheus import extremes_of
from activities.runtime.concurrency import each
from activities.runtime.contracts.rollouts import MeasureRequest
from activities.runtime.toolbox import Toolbox
from activities.store.ledger import LedgerStore
from crds.controls import Metric
from rendering.errors import RenderError
from rendering.masking import plain_text
from rollouts.analysis import metrics_of
from rollouts.events import Measured, Measurement
from rollouts.member import MESSAGE_LIMIT


async def measure(tools: Toolbox, request: MeasureRequest) -> Measured:
    asked, ledger = request.measure, await LedgerStore(tools, request.subject).peek()
    if not (ledger and (progress := ledger.progress) and progress.id == asked.rollout_id):
        return Measured(asked.rollout_id, time.time())
    metrics = metrics_of(progress)

    async def take(due: tuple[str, int]) -> Measurement:
        try:
            return Measurement(
                *due, await _values(tools, request, metrics[due[0]], progress.revision)
            )
        except (CallFailed, RenderError) as error:
            return Measurement(*due, trouble=plain_text(str(error), MESSAGE_LIMIT))

    taken = await each([due for due in asked.due if due[0] in metrics], take)
    return Measured(asked.rollout_id, time.time(), tuple(taken))


async def _values(
    tools: Toolbox, request: MeasureRequest, metric: Metric, revision: int
) -> tuple[str, ...]:
    """A list of names that is too long is left out, so that a query which needs it fails."""
    subject, asked = request.subject, request.measure
    stage = {"namespaces": asked.namespaces, "instances": asked.instances}
    context = {"stage": {key: each for key, each in stage.items() if each}, "revision": revision}
    query = await tools.renderer.render_query(metric.prometheus.query, context, subject)
    return await extremes_of(tools, subject.namespace, metric.prometheus, query)
