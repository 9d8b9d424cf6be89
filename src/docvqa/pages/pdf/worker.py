"""A PDF worker: `python -m docvqa.pages.pdf.worker HOST_PID`, with its socket as stdin.

Pickle is safe here: both ends are our code, and no model-written code runs in either.
"""

import gc
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from docvqa.core.errors import DocvqaError
from docvqa.pages.pdf.job import WATCH_SECONDS, PdfJob
from docvqa.pages.pdf.pdfium import explained, open_file, open_page


def serve(host: int) -> None:
    threading.Thread(target=_end_with, args=(host,), daemon=True).start()
    connection = Connection(0)
    # A page makes thousands of short-lived objects, and each collection would go through the modules too.
    gc.freeze()
    gc.set_threshold(50_000)
    # A failure to start has been printed by now. What PDFium prints as it crashes would name no file.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with suppress(EOFError, OSError):
        connection.send(None)
        while True:
            job, start = connection.recv(), time.process_time()
            connection.send((_result(job), time.process_time() - start))


def _result(job: PdfJob) -> object:
    path, digest, index = job.place
    try:
        with explained(str(job.place)):
            loaded = open_file(path, digest) if index is None else open_page(path, digest, index)
            return job.function(loaded, *job.arguments)
    except DocvqaError as error:
        return error
    except MemoryError:
        os._exit(1)
    except Exception:
        return RuntimeError(f"A PDF worker failed on {job.place}:\n{traceback.format_exc()}")


def _end_with(host: int) -> None:
    """Ends this process when the host ends.

    A closed socket is not noticed in the middle of a page, nor while a fork of the host holds it open.
    """
    while os.getppid() == host:
        time.sleep(WATCH_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
