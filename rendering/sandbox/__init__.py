"""Templates are other people's programs, so they run in child processes with limits."""
