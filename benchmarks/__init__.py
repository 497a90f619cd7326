"""`make bench`: the operator against Helm, kopf and the bare API server."""
