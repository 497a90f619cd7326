"""The idempotent steps of the workflows, and all writes to the cluster."""
