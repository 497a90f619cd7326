"""What the `rollout` commands do. They read and edit only a Template or set, and its revisions."""
