"""How a command ends when something is wrong: one line and a status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from typing import NoReturn

from docvqa.core.errors import DocvqaError, SetupError
from docvqa.util.exhaustion import describe_os_error, exhaustion
from docvqa.util.secrets import Redactor

UNFINISHED = 1
BAD_SETUP = 2
INTERRUPTED = 130


class Reported(Exception):
    """A failure that a job has already printed, and that only has to end the command with `status`.

    `unseen` is set if it was printed in another process, where the user may not look.
    """

    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(status, message)
        self.status, self.message, self.unseen = status, message, False


def print_error(message: str) -> None:
    print(f"Error: {Redactor()(message)}", file=sys.stderr)


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Turns an expected failure into one line on stderr and an exit status."""
    # A terminal that is not UTF-8 cannot show every question or answer.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except Reported as failure:
        if failure.unseen and failure.message:
            print_error(failure.message)
        sys.exit(failure.status)
    except DocvqaError as error:
        print_error(str(error))
        sys.exit(BAD_SETUP if isinstance(error, SetupError) else UNFINISHED)
    except BrokenPipeError:  # As after `| head`.
        _exit_now(UNFINISHED)
    except OSError as error:
        if error.filename is None and not exhaustion(error):
            raise
        print_error(describe_os_error(error))
        sys.exit(BAD_SETUP)
    except MemoryError:
        print_error("Out of memory. Allow more, or lower max_concurrency or pages.memory_cache_mb.")
        sys.exit(BAD_SETUP)
    except KeyboardInterrupt:
        _exit_now(INTERRUPTED)


def _exit_now(status: int) -> NoReturn:
    """Exits without waiting for threads, which may be seconds into a page or a generation."""
    with suppress(OSError):  # After a hang-up there is no terminal.
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)
