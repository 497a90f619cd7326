"""The expected ways for a render to fail. Each becomes a condition."""

from crds.conditions import Reason


class RenderError(Exception):
    """The Template or the instance must change. `message` is masked and safe to publish."""

    def __init__(
        self, reason: Reason, message: str, *, template_line: int | None = None, excerpt: str = ""
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.template_line = template_line
        """The line within the gotemplate, jinja2 or valuesTemplate text, if the fault is there."""
        self.excerpt = excerpt
        """The rendered line at fault. It may hold a generated password: for a terminal only."""


class ChartUnavailable(RenderError):
    """A Helm chart can't be pulled."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.TEMPLATE_EXECUTION_FAILED, message)
