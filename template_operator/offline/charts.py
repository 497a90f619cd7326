"""What charts need offline: a local folder for a repository, and stand-ins for random values."""

import asyncio
import base64
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from crds.base import Json
from crds.template import ChartRepository
from rendering.allowed_urls import AllowedUrls
from rendering.charts import ChartCache
from rendering.objects import is_secret
from template_operator.errors import CommandError

_STAND_IN = "generated"


class LocalCharts(ChartCache):
    """Takes a chart from a folder or an archive if one is given for its name, else pulls it."""

    def __init__(self, cache: Path, paths: Mapping[str, Path], scratch: Path) -> None:
        super().__init__(cache)
        self._paths = paths
        self._scratch = scratch
        self._packed: dict[str, Path] = {}
        self._packing = asyncio.Lock()

    async def archive(
        self,
        chart: ChartRepository,
        secret: Json | None,
        helm: Path,
        namespace: str,
        allowed: AllowedUrls | None,
    ) -> Path:
        if (path := self._paths.get(chart.name)) is None:
            return await super().archive(chart, secret, helm, namespace, allowed)
        if path.is_file():
            return path.absolute()
        async with self._packing:
            if chart.name not in self._packed:
                folder = self._scratch / str(len(self._packed))
                self._packed[chart.name] = await asyncio.to_thread(_pack, helm, path, folder)
        return self._packed[chart.name]


def _pack(helm: Path, chart: Path, folder: Path) -> Path:
    command = [str(helm), "package", f"--destination={folder}", "--", str(chart)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise CommandError(f"{chart}: {done.stderr.strip().removeprefix('Error: ')}")
    return next(folder.glob("*.tgz"))


def check_chart_names(given: Collection[str], used: Collection[str]) -> None:
    """With a misspelt name, the published chart would be rendered in place of the local one."""
    if unused := [name for name in given if name not in used]:
        known = ", ".join(sorted(used)) or "none"
        raise CommandError(f"no Template has a chart named {unused[0]}; they have {known}")


def with_stand_ins(first: list[Json], second: list[Json]) -> list[Json]:
    """Replaces each value that differs between two renders, since Helm takes no seed."""
    if len(first) != len(second):
        return first
    in_base64 = base64.b64encode(_STAND_IN.encode()).decode()
    return [
        {
            key: _agreed(
                value, b.get(key), in_base64 if is_secret(a) and key == "data" else _STAND_IN
            )
            for key, value in a.items()
        }
        for a, b in zip(first, second, strict=True)
    ]


def _agreed(first: Any, second: Any, stand_in: str) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _agreed(value, second.get(key), stand_in) for key, value in first.items()}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return [_agreed(*pair, stand_in) for pair in zip(first, second, strict=True)]
    if first == second:
        return first
    return stand_in if isinstance(first, str) else 1 if type(first) is int else first
