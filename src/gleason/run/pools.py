"""The two places where work runs outside this process: local workers and a Dask cluster."""

import atexit
import faulthandler
import gc
import logging
import os
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from gleason.core.errors import InputError
from gleason.run.options import RARE_COLLECTIONS
from gleason.run.progress import warn
from gleason.run.threads import ONE_THREAD

IDLE_WORKER_S = 300
CONNECT_S = 5
# Each block of a slide takes some 300 MB and frees it. Let glibc keep that for the next, and loky not see a leak in it.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**26),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**30),
}


class LocalPool:
    """Worker processes, which are kept for the next call."""

    crash: type[BaseException] = BrokenExecutor  # what a future raises when its worker died

    def __init__(self, size: int) -> None:
        self.size = size
        self.import_path = list(sys.path)
        self._executor: Any = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        with suppress(BrokenExecutor):
            if self._executor is not None:
                return self._executor.submit(function, *arguments)
        self._executor = self._start()
        return self._executor.submit(function, *arguments)

    def abandon(self, futures: list[Any]) -> None:
        """Stop work whose results nobody waits for."""
        if not all(future.done() for future in futures):
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def keep_trace(self, crash: BaseException) -> str:
        """Where to read what a worker was doing when it died."""
        with suppress(OSError), _trace_file().open("a", encoding="utf-8") as file:
            file.write(f"{crash}\n\n")
        return str(_trace_file())

    def _start(self) -> Any:
        from loky import ProcessPoolExecutor

        # loky replaces a worker whose memory has grown, which is no news to the user.
        warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs")
        return ProcessPoolExecutor(
            self.size,
            timeout=IDLE_WORKER_S,
            initializer=_serve,
            initargs=(os.getpid(), _trace_file()),
            env=ONE_THREAD | KEEP_MEMORY | {"PYTHONFAULTHANDLER": ""},
        )


@cache
def _trace_file() -> Path:
    """A private file, to which a worker writes its stack as it crashes. It outlasts this process only if one did."""
    try:
        descriptor, name = tempfile.mkstemp(prefix="gleason-crash-", suffix=".txt")
    except OSError:
        return Path(os.devnull)
    os.close(descriptor)
    atexit.register(_remove_if_empty, Path(name))
    return Path(name)


def _remove_if_empty(trace: Path) -> None:
    with suppress(OSError):
        if trace.is_file() and not trace.stat().st_size:
            trace.unlink()


def _serve(parent: int, trace: Path) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        _remove_if_empty(trace)
        os._exit(1)

    with suppress(OSError):
        faulthandler.enable(os.open(trace, os.O_WRONLY | os.O_APPEND))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(RARE_COLLECTIONS)
    atexit.register(gc.freeze)  # the parent waits for this exit, and a last collection takes a third of a second
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


_kept = threading.local()
atexit.register(vars(_kept).clear)  # collected any later, loky's executor prints a traceback


def has_workers() -> bool:
    """Whether an earlier call has started some."""
    return hasattr(_kept, "pool")


def local_pool(least: int, most: int) -> LocalPool:
    """The pool of the last call if it will do, since a new worker has to import everything again."""
    pool = getattr(_kept, "pool", None)
    if pool is None or not least <= pool.size <= most or pool.import_path != sys.path:
        pool = _kept.pool = LocalPool(least)
    return pool


class ClusterPool:
    """The workers of a Dask scheduler, which itself reruns the work of a worker that dies."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError("--scheduler needs Dask. In gleason's folder, run: pip install '.[cluster]'") from None
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", "Sending large graph")
        self.crash: type[BaseException] = KilledWorker
        try:
            self.client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at '{address}' ({error}). Give the address that `dask scheduler` prints."
            ) from None
        atexit.register(self.client.close)
        self.client.subscribe_topic("all", _warn_of_lost_work)
        self._count_threads()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.client.status != "running":
            raise CancelledError  # as its futures do
        if time.monotonic() - self._counted_at > CONNECT_S:  # workers join as a queue lets them
            self._count_threads()
        return self.client.submit(function, *arguments, pure=False)

    def abandon(self, futures: list[Any]) -> None:
        if self.client.status == "running":
            self.client.cancel(futures)

    def keep_trace(self, crash: BaseException) -> str:
        return "the log of the Dask worker"

    def _count_threads(self) -> None:
        self.size = sum(self.client.nthreads().values())
        self._counted_at = time.monotonic()


def _warn_of_lost_work(event: tuple[float, Any]) -> None:
    """The scheduler reruns a dead worker's tasks without a word to its clients."""
    told = event[1] if isinstance(event[1], dict) else {}
    if told.get("action") == "remove-worker" and told.get("processing-tasks") and not told.get("expected"):
        warn(f"the Dask worker {told.get('worker')} died, so its work is run again. The trace is in its log.")


Pool = LocalPool | ClusterPool
_connect = cache(ClusterPool)


def cluster_pool(address: str) -> ClusterPool:
    if _connect(address).client.status != "running":
        _connect.cache_clear()
    return _connect(address)
