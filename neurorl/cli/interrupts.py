"""Make Ctrl-C prompt, even during compilation or a long kernel, which Python cannot interrupt."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE = 1.2  # seconds to tidy up


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        with reader:
            while heard := reader.recv(1):
                if heard[0] == signal.SIGINT:
                    time.sleep(_GRACE)
                    os._exit(128 + signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(writer.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        writer.close()
