"""Runs several requests at a time, but not thousands."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


async def each(
    items: Sequence[Item], work: Callable[[Item], Awaitable[Result]], width: int = 8
) -> list[Result]:
    """Returns the results in order.

    After an error no more work starts, and work in flight ends. The earliest item's error is
    raised, so that the same input gives the same message.
    """
    if len(items) <= 1:
        return [await work(item) for item in items]
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}
    queue = iter(enumerate(items))

    async def drain() -> None:
        for index, item in queue:
            if errors:
                return
            try:
                results[index] = await work(item)
            except Exception as error:
                errors[index] = error

    async with asyncio.TaskGroup() as group:
        for _ in range(min(width, len(items))):
            group.create_task(drain())
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]
