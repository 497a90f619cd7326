"""Parameters, engines, YAML, JSONPath and outputs. Knows no cluster and no Temporal."""
