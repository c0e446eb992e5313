"""Run other people's code in a process of its own, which may crash or be stopped.

The processes are plain children that talk in pickles. Those of `multiprocessing` and loky will not
do, since a Dask worker may not start them.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

import cloudpickle

T = TypeVar("T")
_idle: SimpleQueue[Any] = SimpleQueue()  # kept for the next call: PyTorch takes seconds to import


class Failure(NamedTuple):
    why: str  # completes "It ..."
    seconds: float


class Foul(BaseException):
    """A breach of the call's terms. It is no `Exception`, so that few will catch it."""


def isolated(
    call: Callable[[], T], timeout: float | None = None, prepare: Callable[[], None] = lambda: None
) -> T | Failure:
    """What the call returns, or why it did not. The time starts after the imports and `prepare`."""
    message, child = cloudpickle.dumps((prepare, call)), _child()
    began, late = time.perf_counter(), threading.Event()

    def give_up() -> None:
        late.set()
        _kill(child)

    timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), give_up)
    timer.daemon = True
    try:
        _send(child.stdin, message)
        if cannot_load := pickle.load(child.stdout):
            raise ValueError(f"The algorithm cannot be sent to another process: it {cannot_load}")
        began = time.perf_counter()
        timer.start()
        result, why = pickle.load(child.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        code = _stop(child)
        why = f"ran past its {timeout:g} s" if late.is_set() else f"crashed, with exit code {code}"
        return Failure(why, time.perf_counter() - began)
    except BaseException:
        _stop(child)
        raise
    finally:
        timer.cancel()
    if why or late.is_set():  # it may have left threads or broken state behind
        _stop(child)
    else:
        _idle.put(child)
    return Failure(why, time.perf_counter() - began) if why else result


def _forget_idle() -> None:
    global _idle
    _idle = SimpleQueue()


if hasattr(os, "register_at_fork"):  # a fork must not talk on its parent's pipes
    os.register_at_fork(after_in_child=_forget_idle)


def _send(pipe: Any, thing: object) -> None:
    pickle.dump(thing, pipe)
    pipe.flush()


def _child() -> Any:
    with suppress(Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _stop(child)
        return child
    # One thread each: the runs share the cores, and sums then keep their order.
    variables = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=variables,
        process_group=0,  # or Ctrl-C would count as its failure
    )


def _kill(child: Any) -> None:
    """With any processes that it has started."""
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()


def _stop(child: Any) -> int:
    _kill(child)
    with suppress(OSError):
        child.communicate()
    return child.wait()


def stop_idle() -> None:
    with suppress(Empty):
        while True:
            _stop(_idle.get_nowait())


def _in_words(error: BaseException) -> str:
    if isinstance(error, Foul):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        x for x in frames if not x.filename.startswith((sys.prefix, os.path.dirname(__file__)))
    ]
    last = (theirs or frames)[-1]
    place = f"{last.name}, line {last.lineno}"
    return f"raised {type(error).__name__} in {place}: {' '.join(str(error).split())[:300]}"


def serve() -> None:
    """The child's side. It ends as soon as its parent does, even in the middle of a call."""
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the call prints is no answer
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(questions))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            prepare, call = pickle.loads(inbox.get())
            prepare()
        except Exception as error:
            _send(answers, _in_words(error))
            continue
        _send(answers, "")
        try:
            answer = call(), ""
        except BaseException as error:  # `sys.exit` too
            answer = None, _in_words(error)
        sys.stdout.flush()
        _send(answers, answer)
        del answer  # it may be large, and the next call far off
