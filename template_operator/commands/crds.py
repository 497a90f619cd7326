"""`template-operator crds`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from template_operator import terminal
from template_operator.errors import CommandError


def crds(
    json_schema: Annotated[
        bool, typer.Option("--json-schema", help="Print one JSON Schema for all kinds instead.")
    ] = False,
    schema_dir: Annotated[
        Path | None,
        typer.Option(
            "--schema-dir", metavar="DIR", help="Write that, and one for each kind, here."
        ),
    ] = None,
) -> None:
    """Print the CRDs, for `kubectl apply --server-side -f -`."""
    from crds.definitions import definitions, to_yaml
    from crds.json_schema import combined_schema

    if schema_dir is not None:
        _write_schemas(schema_dir)
    elif json_schema:
        terminal.show_json(combined_schema())
    else:
        typer.echo(to_yaml(*definitions()), nl=False)


def _write_schemas(folder: Path) -> None:
    from crds.json_schema import schema_files

    for name, schema in schema_files().items():
        path = folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(schema, indent=2) + "\n")
        except OSError as error:
            raise CommandError(f"can't write {path}: {error.strerror}") from None
        terminal.show([str(path)])
