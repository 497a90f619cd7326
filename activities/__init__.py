"""The idempotent steps of the workflows, one to a file. The folders hold their helpers."""
