"""Replies for the lab's numbered questions, and ways to wait on real processes."""

import threading

from tests.support.lab import REASONER, code, question_of


def number_of(request):
    return int(question_of(request).split()[-1])


def correct(request):
    return code(f"SUBMIT({number_of(request)})")


def correct_except(replies):
    return lambda request: replies.get(number_of(request)) or correct(request)


def asked(lab):
    """The questions that the reasoner was asked since the last call of this."""
    numbers = sorted(number_of(request) for request in lab.sent_to(REASONER))
    lab.server.requests.clear()
    return numbers


class Holding:
    """Answers the questions below `first`, and holds the rest until `release` is set."""

    def __init__(self, first):
        self.first, self.release, self.held = first, threading.Event(), []

    def __call__(self, request):
        if number_of(request) >= self.first:
            self.held.append(number_of(request))
            self.release.wait(120)
        return correct(request)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
