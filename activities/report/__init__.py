"""Works out a status from what a step has found and done, and writes it."""
