"""A run's spending, kept call by call so that it survives a kill, and held to `max_cost`."""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from docvqa.core.errors import CostLimitReached, SetupError
from docvqa.core.models import Model, Reply, Request, Usage, total_of
from docvqa.util.files import atomic_folder, write_atomic

RoleT = TypeVar("RoleT", bound=str)

# Calls in flight may hold only this share of what is left, so the limit holds if they cost four times as
# much as was expected.
_SHARE_IN_FLIGHT = 0.25
# The share of its time that a shard may spend on reading what the others have paid, while more than so many
# calls are left in the limit. After that it reads before every call.
_READING_SHARE, _MANY_CALLS = 0.05, 1000
_CHARACTERS_IN_AN_IMAGE = 4000
# Ten cents must not seem less than the sum of ten one-cent calls.
_ROUNDING = 1e-9


class Spending(BaseModel, defer_build=True):
    """What one invocation paid. `unanswered` is the likely cost, in USD, of the calls that have no reply."""

    paid: Usage = Usage()
    unanswered: float = 0


def spending_in(folder: Path, but: Path | None = None) -> dict[Path, Spending]:
    found = {}
    for path in set(folder.glob("*.json")) - {but}:
        # A file that is being written is read the next time.
        with suppress(OSError, ValidationError):
            found[path] = Spending.model_validate_json(path.read_bytes())
    return found


class Account:
    """Reserves each call's likely cost before it is sent, and writes down its real cost when it returns.

    Each invocation has a file of its own in `folder`. With `shared`, others may be spending meanwhile.
    """

    def __init__(self, folder: Path, limit: float | None, shared: bool = False) -> None:
        self.limit = limit
        self._folder, self._shared = folder, shared
        self._file = folder / f"{secrets.token_hex(8)}.json"
        self._written = 0
        self._paid = Usage()
        self._abandoned = 0.0
        self._in_flight: dict[object, float | None] = {}
        self._turn, self._returned = asyncio.Lock(), asyncio.Event()
        self._others = spending_in(folder) if limit else {}
        self._next_reading = 0.0

    @classmethod
    def open(
        cls, folder: Path, limit: float | None, spent_so_far: Callable[[], Usage], shared: bool = False
    ) -> "Account":
        """Opens an account. A folder that is new starts with what has been spent so far."""
        if not folder.exists():
            opening = Spending(paid=spent_so_far())
            with atomic_folder(folder) as new:
                write_atomic(new / "opening.json", opening.model_dump_json(), durable=True)
        return cls(folder, limit, shared)

    def metered(self, models: Mapping[RoleT, Model]) -> dict[RoleT, Model]:
        return {role: MeteredModel(model, role, self) for role, model in models.items()}

    async def pay_for(self, model: "MeteredModel", request: Request) -> Reply:
        call = object()
        await self._reserve(call, model, request)
        try:
            reply = await model.model.complete(request)
        except asyncio.CancelledError:
            # The provider may go on with it, and bill it.
            self._abandoned += self._in_flight[call] or 0
            raise
        else:
            self._paid += reply.usage
            return reply
        finally:
            del self._in_flight[call]
            self._returned.set()
            self._save()

    async def _reserve(self, call: object, model: "MeteredModel", request: Request) -> None:
        if self.limit is None:
            self._in_flight[call] = None
            return
        async with self._turn:
            while self._in_flight and not self._has_room(self.limit, model, request):
                self._returned.clear()
                await self._returned.wait()
            if self._left(self.limit) < _ROUNDING:
                raise CostLimitReached(self._refusal(self.limit))
            self._in_flight[call] = model.likely_cost(request)
            self._save()

    def _has_room(self, limit: float, model: "MeteredModel", request: Request) -> bool:
        """A model's first call goes alone, since nothing is known yet of what its calls cost."""
        likely = model.likely_cost(request)
        if likely is None or None in self._in_flight.values():
            return False
        return self._reserved + likely < _SHARE_IN_FLIGHT * self._left(limit)

    @property
    def _reserved(self) -> float:
        return sum(reserved or 0 for reserved in self._in_flight.values())

    def _left(self, limit: float) -> float:
        began, usual_cost = time.monotonic(), (self._paid.cost or 0) / max(self._paid.calls, 1)
        is_near = limit - sum(self._totals()) < _MANY_CALLS * usual_cost
        if self._shared and (is_near or began >= self._next_reading):
            self._others |= spending_in(self._folder, but=self._file)
            self._next_reading = began + (time.monotonic() - began) / _READING_SHARE
        return limit - sum(self._totals())

    def _totals(self) -> tuple[float, float]:
        """What the run has paid, and what it may owe for calls whose replies this process will not see."""
        others = self._others.values()
        paid = total_of([self._paid, *(other.paid for other in others)]).cost or 0
        return paid, self._abandoned + sum(other.unanswered for other in others)

    def _refusal(self, limit: float) -> str:
        paid, unanswered = self._totals()
        more = f", and about {_dollars(unanswered)} for calls that had not returned," if unanswered else ""
        return f"The run has cost {_dollars(paid)}{more} and max_cost is {limit:g}. Raise it to go on."

    def _save(self) -> None:
        spending = Spending(paid=self._paid, unanswered=self._abandoned + self._reserved)
        # A full disk is reported by the next record that cannot be saved.
        with suppress(OSError):
            self._write(spending.model_dump_json().encode())

    def _write(self, content: bytes) -> None:
        """Overwrites the file in one write. Replacing it would wait for the disk, at every call."""
        if self._written:
            with self._file.open("r+b", buffering=0) as file:
                self._written = file.write(content.ljust(self._written))
        else:
            write_atomic(self._file, content)
            self._written = len(content)


@dataclass(eq=False)
class MeteredModel:
    """A model whose calls go through an account."""

    model: Model
    name: str
    account: Account
    _dearest: tuple[float, int] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.images, self.boxes = self.model.images, self.model.boxes

    @property
    def priced(self) -> bool:
        return self.model.priced

    def likely_cost(self, request: Request) -> float | None:
        """The cost of its dearest call so far, and more in proportion if this request is larger."""
        if self._dearest is None:
            return None
        cost, size = self._dearest
        return cost * max(1, _size(request) / size)

    async def complete(self, request: Request) -> Reply:
        reply = await self.account.pay_for(self, request)
        # A filter that refuses a prompt reports nothing, and bills nothing.
        if self.account.limit is None or (reply.first.blocked and not reply.usage.cost):
            return reply
        if reply.usage.cost is None:
            raise uncounted("max_cost", self.name)
        self._dearest = max(self._dearest or (0, 0), (reply.usage.cost, _size(request)))
        return reply


def uncounted(limit: str, model: str) -> SetupError:
    return SetupError(
        f"{limit} cannot be kept, since the server of {model} did not report what a call used. "
        f"Use a server that reports usage, or set {limit}=null."
    )


def _size(request: Request) -> int:
    parts = (len(one.text) + _CHARACTERS_IN_AN_IMAGE * len(one.images) for one in request.messages)
    return (1 + sum(parts)) * request.options.n


def _dollars(amount: float) -> str:
    return f"${amount:.{2 if amount >= 0.1 else 4}f}"
