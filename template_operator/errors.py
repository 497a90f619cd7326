"""The error that commands raise for the person at the terminal."""


class CommandError(Exception):
    """Printed to stderr without a traceback. The message names the cause and what to do."""
