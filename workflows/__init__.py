"""Order, retries and timers. No I/O."""
