"""`template-operator render`."""

from enum import StrEnum
from typing import Annotated

import typer

from template_operator import terminal
from template_operator.commands.options import Charts, Filenames, MoreFiles, local_charts


class Format(StrEnum):
    YAML = "yaml"
    JSON = "json"


def render(
    filename: Filenames,
    more_files: MoreFiles = None,
    output: Annotated[
        Format, typer.Option("--output", "-o", help="Print `yaml`, or one `json` List.")
    ] = Format.YAML,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="The namespace of manifests without one.")
    ] = "default",
    trusted_namespaces: Annotated[
        str,
        typer.Option(
            envvar="TEMPLATE_OPERATOR_TRUSTED_NAMESPACES",
            help="Instances in these (comma-separated, or *) may add YAML through line breaks.",
        ),
    ] = "",
    kube_version: Annotated[
        str, typer.Option(help="The Kubernetes version that Helm charts see.")
    ] = "",
    api_versions: Annotated[
        list[str] | None, typer.Option(help="An API version that Helm charts see. Repeatable.")
    ] = None,
    digest: Annotated[
        bool, typer.Option("--digest", help="Print only the digest of each Template and set.")
    ] = False,
    chart: Charts = None,
    seed: Annotated[
        int | None, typer.Option(help="Fix random values and the time, for tests only.")
    ] = None,
) -> None:
    """Print the objects that the instances and sets in the files would get. Needs no cluster."""
    import asyncio
    import json
    import sys

    from template_operator.manifest_files import read_manifests
    from template_operator.offline.listing import as_yaml, digests_in
    from template_operator.offline.render import Assumptions, render_files

    assumptions = Assumptions(
        namespace=namespace,
        trusted_namespaces=frozenset(name.strip() for name in trusted_namespaces.split(",")),
        kube_version=kube_version,
        api_versions=tuple(api_versions or ()),
        charts=local_charts(chart),
        seed=seed,
    )
    files = read_manifests([*filename, *(more_files or ())])
    if digest:
        return terminal.show(line for line, _ in digests_in(files, namespace))
    rendered = asyncio.run(render_files(files, assumptions))
    if output is Format.JSON:
        listed = {"apiVersion": "v1", "kind": "List", "items": rendered.objects}
        text = json.dumps(listed, indent=2, sort_keys=True) + "\n"
    else:
        digests = (line for line, has_rollout in digests_in(files, namespace) if has_rollout)
        text = "".join(f"# Digest: {terminal.printable(line)}\n" for line in digests)
        renders = [rendered.members, *(each.objects for each in rendered.instances)]
        text += "---\n".join(document for each in renders for document in as_yaml(each))
    sys.stdout.buffer.write(text.encode())
    return None
