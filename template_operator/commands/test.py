"""`template-operator test`."""

from pathlib import Path
from typing import Annotated

import typer

from template_operator import terminal
from template_operator.commands.options import Charts, local_charts
from template_operator.errors import CommandError

_FAILED, _BAD_INPUT = 1, 2


def test(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Test files, or folders to search. Default: ."),
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Write the snapshots anew.")] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    chart: Charts = None,
) -> None:
    """Check what Templates render against TemplateTest files. Needs no cluster."""
    import asyncio

    from template_operator.testing import report
    from template_operator.testing.running import Result, run_suites
    from template_operator.testing.suites import read_suites

    results: list[Result] = []

    async def run() -> None:
        suites = read_suites(paths or [Path()], local_charts(chart))
        async for result in run_suites(suites, update=update):
            results.append(result)
            terminal.show(report.lines_of(result))

    try:
        asyncio.run(run())
        if junit:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(report.junit(results))
    except (CommandError, OSError) as error:
        terminal.tell(f"error: {error}")
        raise typer.Exit(_BAD_INPUT) from None
    terminal.show([report.total(results)])
    raise typer.Exit(_FAILED if any(each.problems for each in results) else 0)
