"""Real servers on loopback, for `dev`, `demo`, the tests and the embedded Temporal of `run`."""
