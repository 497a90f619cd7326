"""Reads what the live objects show: their health, and the Template's outputs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from activities.read.health import Assessment, assess
from activities.store.instance import Instance
from activities.target.target import Owned, Target
from crds.instance import ResolvedParameter
from crds.template import OutputKind, Template
from rendering.masking import Masker
from rendering.outputs import OutputValues, evaluate_outputs, wanted_sources
from rendering.parameters import Parameters, recorded_values, render_context

_PROBLEMS_NAMED = 5


@dataclass(frozen=True)
class Findings:
    assessment: Assessment
    template: Template | None
    is_partial: bool
    """Some objects could not be read, so an output that is absent may still exist."""
    outputs: OutputValues | None = None
    problems: str = ""

    @property
    def outputs_pending(self) -> bool:
        return self.is_partial or (self.outputs is not None and self.outputs.pending)


async def examine(
    target: Target,
    template: Template | None,
    objects: Sequence[Owned],
    parameters: Parameters | None,
    recorded: list[ResolvedParameter],
) -> Findings:
    """The `recorded` parameters win over the current ones, since the objects were named by them."""
    instance, health = target.owner, await assess(target, template, objects)
    readable = [owned for owned in objects if not owned.error]
    is_partial = len(readable) < len(objects)
    if template is None or not template.spec.outputs:
        return Findings(health, template, is_partial)
    # The Template decides how much work its outputs are, so they are worked out in a thread.
    found = await asyncio.to_thread(_outputs, template, instance, readable, parameters, recorded)
    return Findings(health, template, is_partial, *found)


def _outputs(
    template: Template,
    instance: Instance,
    objects: Sequence[Owned],
    parameters: Parameters | None,
    recorded: list[ResolvedParameter],
) -> tuple[OutputValues, str]:
    values = (parameters.values if parameters else {}) | recorded_values(template.spec, recorded)
    context = render_context(values, instance.model)
    outputs = evaluate_outputs(template.spec.outputs, context, [o.live for o in objects if o.live])
    missing = [owned.entry for owned in objects if not (owned.live or owned.outcome)]
    of_whole_kinds = [output for output in template.spec.outputs if output.from_all]
    for entry in wanted_sources(of_whole_kinds, context, missing):
        outputs.problems.append(f"{entry.ref} does not exist")
        outputs.pending = True
    problems = outputs.problems[:_PROBLEMS_NAMED]
    if len(outputs.problems) > len(problems):
        problems.append(f"and {len(outputs.problems) - len(problems)} more")
    kinds = [source.kind for source in output_sources(template)]
    masker = Masker(parameters.secrets if parameters else [], public=kinds)
    return outputs, masker.mask("; ".join(problems)) if problems else ""


def output_sources(template: Template) -> list[OutputKind]:
    return [source for out in template.spec.outputs if (source := out.from_ or out.from_all)]
