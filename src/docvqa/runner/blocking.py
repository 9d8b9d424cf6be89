"""Running a coroutine from a script or a notebook, and stopping it on a signal."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from docvqa.core.errors import SetupError
from docvqa.runner.scheduler import StopReason
from docvqa.util.exhaustion import describe_os_error

T = TypeVar("T")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but it does not wait for threads whose results nobody wants any more."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        (_finish_in_thread if _inside_a_loop() else _finish)(task)
        return task.result()
    except OSError as error:
        raise SetupError(describe_os_error(error)) from error


def _inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _finish(task: asyncio.Task[Any]) -> None:
    loop = task.get_loop()
    try:
        loop.run_until_complete(asyncio.wait([task]))
    except KeyboardInterrupt:
        # Or what was started, such as a tool's server, would be left open.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))
        raise
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


def _finish_in_thread(task: asyncio.Task[Any]) -> None:
    finished = threading.Event()

    def finish() -> None:
        try:
            _finish(task)
        finally:
            finished.set()

    threading.Thread(target=finish, name="docvqa", daemon=True).start()
    try:
        finished.wait()
    except KeyboardInterrupt:
        if not task.done():
            task.get_loop().call_soon_threadsafe(task.cancel)
        finished.wait()
        raise


@contextmanager
def stopping_on_signals(stop: Callable[[StopReason], None]) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a hang-up stop the run cleanly. Only the main thread is given signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop = asyncio.get_running_loop()
    earlier = {number: signal.getsignal(number) for number in _SIGNALS}
    if earlier[signal.SIGHUP] == signal.SIG_IGN:  # Under nohup.
        del earlier[signal.SIGHUP]
    for number in earlier:
        loop.add_signal_handler(number, _stop_for, number, stop)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler or signal.SIG_DFL)


def _stop_for(number: signal.Signals, stop: Callable[[StopReason], None]) -> None:
    """After a hang-up every write to the terminal fails, and would end the run before it is saved."""
    for descriptor in (1, 2) if number == signal.SIGHUP else ():
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    stop(StopReason("signal", f"Interrupted by {number.name}."))


async def unless_interrupted(work: Coroutine[None, None, None]) -> StopReason | None:
    task, stops = asyncio.create_task(work), list[StopReason]()

    def stop(why: StopReason) -> None:
        stops.append(why)
        task.cancel()

    with stopping_on_signals(stop):
        try:
            await task
        except asyncio.CancelledError:
            if not stops:
                raise
    return stops[0] if stops else None
