"""One function over many items: here, in local workers or on a Dask cluster, with the same results."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from gleason.core.errors import InputError
from gleason.run.options import RunOptions
from gleason.run.pools import Pool, cluster_pool, local_pool
from gleason.run.progress import announcing_compilation, progress_bar, warn
from gleason.run.threads import one_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

LOOK_AHEAD = 4  # items under way for each worker, so that one slow item leaves no other worker idle

_in_worker = False


def run_each(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    options: RunOptions,
    title: str,
    on_crash: Callable[[Item], Result] | None = None,
    weight: Callable[[Item], int] = lambda _: 1,
) -> Iterator[Result]:
    """`function(item)` for each item, in order. An exception that it raises ends the run.

    With `on_crash`, the work never runs in this process, and an item that kills its worker gets `on_crash(item)` as its
    result. `weight(item)` is what an item counts for in the progress bar, such as the length of a batch.
    """
    count = len(items) if isinstance(items, Sized) else None
    if count == 0:
        return
    pool = _pool_for(count, options, isolated=on_crash is not None)
    quiet = options.quiet or _in_worker
    tasks = (
        (item, partial(announcing_compilation, function) if position == 0 and not quiet else function)
        for position, item in enumerate(items)
    )
    results = _run_here(tasks) if pool is None else _run_in(pool, tasks, on_crash or partial(_stop, title))
    total = sum(map(weight, items)) if count else None
    if pool is not None and pool.size == 0 and not quiet:
        print(f"Waiting for a worker to join the scheduler at {options.scheduler}.", file=sys.stderr)
    with closing(results), progress_bar(title, total, quiet) as advance:  # type: ignore[type-var]
        for item, result in results:
            advance(weight(item))
            yield result


def _pool_for(count: int | None, options: RunOptions, isolated: bool) -> Pool | None:
    if _in_worker:
        return None
    if options.scheduler:
        return cluster_pool(options.scheduler)
    if (jobs := options.jobs) is None:
        from loky import cpu_count

        jobs = cpu_count()
    if jobs < 1:
        raise InputError(f"--jobs is {jobs}, but must be 1 or more. Leave it out to use every core.")
    useful = min(jobs, count or jobs)
    return local_pool(useful, jobs) if isolated or useful > 1 else None


def _run_here(tasks: Iterator[tuple[Any, Callable]]) -> Iterator[tuple[Any, Any]]:
    for item, function in tasks:
        with one_thread():
            result = function(item)
        yield item, result


def _run_in(pool: Pool, tasks: Iterator[tuple[Any, Callable]], on_crash: Callable) -> Iterator[tuple[Any, Any]]:
    """A crash takes innocent items with it, so each item that it hit is run once more, with nothing beside it."""
    under_way: deque[tuple[Any, Callable, Any]] = deque()
    suspects, warned = 0, False
    try:
        while True:
            room = 0 if suspects else LOOK_AHEAD * max(pool.size, 1) - len(under_way)
            for item, function in islice(tasks, max(room, 0)):
                under_way.append((item, function, pool.submit(_work, function, item)))
            if not under_way:
                return
            item, function, future = under_way[0]
            if isinstance(future.exception(), pool.crash):
                if not suspects:
                    trace = pool.keep_trace(future.exception())
                    if not warned:
                        warn(f"a worker process crashed, so its work is run again. The trace is in {trace}")
                suspects, warned = len(under_way), True
                for *_, other in under_way:
                    other.exception()
                future = pool.submit(_work, function, item)
                under_way[0] = item, function, future
            result = on_crash(item) if isinstance(future.exception(), pool.crash) else future.result()
            under_way.popleft()
            suspects = max(suspects - 1, 0)
            yield item, result
    except CancelledError:
        raise InputError("the Dask scheduler has gone. Start it again and repeat the command, which resumes.") from None
    finally:
        with suppress(OSError):
            pool.abandon([future for *_, future in under_way])


def _work(function: Callable[[Item], Result], item: Item) -> Result:
    global _in_worker
    if not _in_worker:
        one_thread()
        _in_worker = True
    return function(item)


def _stop(title: str, _item: object) -> Any:
    raise InputError(f"{title}: a worker process died twice, most likely for lack of memory. Try a smaller --jobs.")
