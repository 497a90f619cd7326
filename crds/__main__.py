"""`python -m crds` writes the committed CRD YAML again."""

from pathlib import Path

from crds.definitions import definitions, to_yaml

for definition in definitions():
    plural = definition["spec"]["names"]["plural"]
    (Path(__file__).parent / "yaml" / f"{plural}.yaml").write_text(to_yaml(definition))
