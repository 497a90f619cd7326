"""`template-operator crds`."""

import typer


def crds() -> None:
    """Print the CRDs, for `kubectl apply --server-side -f -`."""
    from crds.definitions import definitions, to_yaml

    typer.echo(to_yaml(*definitions()), nl=False)
