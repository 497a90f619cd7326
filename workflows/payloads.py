"""How our dataclasses and failures are written to Temporal. Clients and workers must agree."""

from dataclasses import replace

from temporalio.api.failure.v1 import Failure
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DefaultFailureConverter, PayloadConverter
from temporalio.exceptions import ApplicationError


class _FailuresWithoutTraces(DefaultFailureConverter):
    """Our steps raise only messages for people. A trace would bury the obstacle."""

    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        super().to_failure(exception, payload_converter, failure)
        if isinstance(exception, ApplicationError):
            failure.stack_trace = ""
            failure.ClearField("cause")


DATA_CONVERTER = replace(pydantic_data_converter, failure_converter_class=_FailuresWithoutTraces)
