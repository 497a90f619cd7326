"""Fills in the page templates of this folder, which hold the hand-written text."""

from pathlib import Path

import jinja2

from references import api, cli

_FOLDER = Path(__file__).parent


def pages() -> dict[Path, str]:
    """Returns the text that each reference page should have."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    return {
        _FOLDER.parent / "docs" / name: environment.get_template(f"{name}.j2").render(
            api=api, cli=cli
        )
        for name in ("api.md", "cli.md")
    }
