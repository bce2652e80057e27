"""One copy of a network for all local workers. It stays in this process, and they send it their windows."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from threading import Event, Thread
from typing import Any


@dataclass(frozen=True)
class Served:
    """Calls the function that `serve` was given, from any process of this computer."""

    address: str  # of a Unix socket or a named pipe, so nothing listens on the network
    key: bytes

    def __call__(self, *arguments: Any) -> Any:
        with Client(self.address, authkey=self.key) as connection:
            connection.send(arguments)
            result = connection.recv()
        if isinstance(result, Exception):
            raise result
        return result


@contextmanager
def serve(function: Callable[..., Any]) -> Iterator[Served]:
    """Each call has a thread of its own, so that on a CPU as many run at once as there are workers."""
    key, stop = os.urandom(32), Event()

    def answer(connection: Connection) -> None:
        with suppress(OSError, EOFError), connection:  # its worker may have died
            arguments = connection.recv()
            try:
                result = function(*arguments)
            except Exception as error:
                result = RuntimeError(f"the encoder failed: {error}")
            connection.send(result)

    def listen() -> None:
        while not stop.is_set():
            with suppress(OSError, EOFError, AuthenticationError):
                Thread(target=answer, args=[listener.accept()], daemon=True).start()

    with Listener(backlog=128, authkey=key) as listener:
        (thread := Thread(target=listen, daemon=True)).start()
        try:
            yield Served(str(listener.address), key)
        finally:
            stop.set()
            with suppress(OSError):
                Client(listener.address).close()  # wakes it
            thread.join()
