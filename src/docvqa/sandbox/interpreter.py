"""Runs cells in one namespace, inside a worker. Nothing here is a defence: the host checks all it gets."""

import ast
import builtins
import ctypes
import io
import linecache
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from docvqa.sandbox import values, wire
from docvqa.sandbox.channel import CellInterrupt, WorkerChannel
from docvqa.sandbox.lazy_image import PageImage
from docvqa.sandbox.lazy_list import LazyList

CELL = "<cell "
MAX_FRAMES = 6
MAX_ERROR = 20_000
MAX_NAMES = 40


class Interpreter:
    def __init__(self, channel: WorkerChannel, start: wire.Message) -> None:
        self._channel = channel
        self._output = os.dup(1)
        self._given: dict[str, Any] = {
            "Image": Image,
            "np": np,
            **wire.decode(start["variables"], PageImage.of),
            **{
                name: LazyList(length, self._function(f"{name}[]")) for name, length in start["lists"].items()
            },
            **{name: self._function(name) for name in start["functions"]},
            "SUBMIT": self._submit_function(),
        }
        # Dataclasses and pickle look a class's module up by name.
        sys.modules["__main__"] = ModuleType("__main__")
        self._names = vars(sys.modules["__main__"])
        self._names.update(self._given)
        vars(builtins).update(__check_stop__=channel.check, __show__=_show)
        signal.signal(signal.SIGINT, self._interrupt)
        threading.excepthook = _report_thread_error

    def run(self, code: str, number: int) -> None:
        self._reset_streams()
        self._channel.begin_cell()
        error = ""
        try:
            exec(_compile(code, f"{CELL}{number}>"), self._names)
        except BaseException as raised:
            error = _describe(raised)
        if self._channel.stopping:
            self._stop_threads()
        restored = [name for name, value in self._given.items() if self._names.get(name, self) is not value]
        self._names.update(self._given)
        own = [str(name)[:80] for name in list(self._names) if name not in self._given]
        names = [name for name in own if not name.startswith("_")][-MAX_NAMES:]
        self._channel.end_cell({"type": "done", "error": error, "restored": restored, "names": names})

    def _function(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            arguments = values.encode_arguments([args, kwargs])
            result = self._channel.ask({"type": "call", "name": name, "arguments": arguments})
            return wire.decode(result, PageImage.of)

        call.__name__ = call.__qualname__ = name
        return call

    def _submit_function(self) -> Callable[..., NoReturn]:
        def submit(answer: Any = None, evidence: Any = ()) -> NoReturn:
            encoded = values.encode_answer(answer)
            pictures = values.encode_arguments(evidence)
            self._channel.ask({"type": "submit", "answer": encoded, "evidence": pictures})
            self._channel.stop()
            if threading.current_thread() is not threading.main_thread():
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            raise CellInterrupt

        submit.__name__ = submit.__qualname__ = "SUBMIT"
        return submit

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if _in_cell(frame):
            self._channel.stop()
            # Half a frame on the socket would cost the worker its life.
            if self._channel.writer != threading.get_ident():
                raise CellInterrupt

    def _stop_threads(self) -> None:
        with self._channel.write_lock:
            for ident, frame in sys._current_frames().items():
                if _in_cell(frame):
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(ident), ctypes.py_object(CellInterrupt)
                    )

    def _reset_streams(self) -> None:
        """Reopens the streams, which a cell may have closed. Unbuffered, they lose nothing in a crash."""
        os.dup2(self._output, 1)
        os.dup2(self._output, 2)
        sys.stdin = io.StringIO()
        raw = io.FileIO(1, "w", closefd=False)
        sys.stdout = sys.stderr = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)


def _compile(code: str, filename: str) -> CodeType:
    linecache.cache[filename] = (len(code), None, [f"{line}\n" for line in code.split("\n")], filename)
    tree = ast.parse(code, filename)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            # So that not even a bare `except:` swallows SUBMIT or a timeout.
            node.body.insert(0, ast.copy_location(ast.Expr(_call("__check_stop__")), node))
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        last.value = _call("__show__", last.value)
    return compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True)


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _show(value: object) -> None:
    if value is not None:
        print(repr(value))


def _in_cell(frame: FrameType | None) -> bool:
    while frame is not None and not frame.f_code.co_filename.startswith(CELL):
        frame = frame.f_back
    return frame is not None


def _describe(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(CELL)]
    entries = [f'  File "{at.filename}", line {at.lineno}, in {at.name}\n    {at.line}\n' for at in frames]
    if len(entries) > MAX_FRAMES:
        entries[1 : 1 - MAX_FRAMES] = [f"  ... {len(entries) - MAX_FRAMES} more calls ...\n"]
    text = "".join(["Traceback (most recent call last):\n", *entries]) if entries else ""
    if not isinstance(error, CellInterrupt):
        text += "".join(traceback.format_exception_only(error)).removeprefix("docvqa.core.errors.")
    if isinstance(error, SystemExit):
        text += "Exiting only ends the cell. To finish, call SUBMIT(answer).\n"
    if isinstance(error, MemoryError):
        text += "The REPL's memory is limited (sandbox.max_memory_mb). Work on smaller pieces.\n"
    if len(text) > MAX_ERROR:
        text = f"{text[:MAX_ERROR]} [... {len(text):,} characters in all]\n"
    return text


def _report_thread_error(args: threading.ExceptHookArgs) -> None:
    if args.exc_value is not None and not isinstance(args.exc_value, CellInterrupt | SystemExit):
        print(f"In a thread:\n{_describe(args.exc_value)}", end="", file=sys.stderr)
