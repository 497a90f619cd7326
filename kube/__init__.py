"""A small Kubernetes client on plain dicts, with error types of our own."""
