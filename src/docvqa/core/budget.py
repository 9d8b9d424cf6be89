"""An episode's budget, and the ledger that holds every model call to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import PositiveFloat, PositiveInt

from docvqa.core.errors import BudgetName, OutOfBudget
from docvqa.core.models import Reply, Role, Usage, total_of
from docvqa.core.settings import Settings


class Budget(Settings):
    """The most that one episode may spend. None is no limit."""

    looks: PositiveInt | None = 500
    tokens: PositiveInt | None = None
    cost: PositiveFloat | None = None
    seconds: PositiveFloat | None = None
    """Working time: the solver's own model calls and its cells' computing."""


@dataclass
class Spent:
    """What an episode and its children have spent together."""

    usage: dict[Role, Usage] = field(default_factory=dict)
    looks: int = 0
    seconds: float = 0
    shared: Usage = field(default_factory=Usage)
    """The part of `usage` that later episodes are spared, and that therefore counts against no budget."""


class Ledger:
    """One agent's account with its episode's budget. All ledgers of an episode spend from the same totals.

    One call is allowed past the budget, to give the answer. A ledger may share that last call with its
    parent, and a tool's ledger has none.
    """

    def __init__(self, budget: Budget, spent: Spent | None = None) -> None:
        self.budget = budget
        self.spent = spent or Spent()
        self.looks_at_start = self.looks_left
        self.forced_by: BudgetName | None = None
        """The budget that cut the work short."""
        self._owner = self
        """The ledger whose last call this one uses."""
        self._last_calls = 1
        self._is_tool = False
        self._paid_calls = 0
        """Calls to come whose looks are paid for."""
        self._promised_calls = 0
        """How many of those are sent even if the budget runs out meanwhile."""

    def for_child(self, own_last_call: bool) -> "Ledger":
        """Makes a child's ledger. It gets a last call of its own only while the budget holds."""
        ledger = Ledger(self.budget, self.spent)
        if not own_last_call or self.exhausted():
            ledger._owner = self._owner
        return ledger

    def for_tool(self) -> "Ledger":
        """Makes the ledger of one tool call, which has no last call and whose waits are not working time."""
        ledger = Ledger(self.budget, self.spent)
        ledger._is_tool, ledger._last_calls = True, 0
        return ledger

    @property
    def looks_left(self) -> int | None:
        return None if self.budget.looks is None else self.budget.looks - self.spent.looks

    def exhausted(self) -> BudgetName | None:
        total = total_of(self.spent.usage.values())
        spent: dict[BudgetName, float] = {
            "looks": self.spent.looks,
            "tokens": total.tokens - self.spent.shared.tokens,
            "cost": (total.cost or 0) - (self.spent.shared.cost or 0),
            "seconds": self.spent.seconds,
        }
        for name, amount in spent.items():
            limit = getattr(self.budget, name)
            if limit is not None and amount >= limit:
                return name
        return None

    def check_looks(self, count: int) -> None:
        """Raises `OutOfBudget` unless `count` looks are left and every budget holds."""
        if refusal := self._refusal(count, self.exhausted()):
            raise refusal

    def take_looks(self, count: int, spare: int = 0) -> None:
        """Pays ahead for `count` calls of one look each, or for none unless `spare` looks would be left."""
        self.check_looks(count + spare)
        self.spent.looks += count
        self._paid_calls += count
        self._promised_calls += count

    def take_last_looks(self, count: int) -> None:
        """Pays ahead for the images of the one call that gives the answer."""
        if refusal := self._refusal(count, None):
            raise refusal
        if not self.exhausted():
            self._promised_calls += 1
        self.spent.looks += count
        self._paid_calls += 1

    @contextmanager
    def admit(self, has_images: bool, new_images: int) -> Iterator[bool]:
        """Admits the call that the block sends, or raises `OutOfBudget`. Yields whether it was paid ahead."""
        owner = self._owner
        paid = self._paid_calls > 0 and (has_images or self._is_tool)
        overrun = None if paid and self._promised_calls else self.exhausted()
        if refusal := self._refusal(0 if paid else new_images, None if owner._last_calls else overrun):
            owner.forced_by = refusal.budget
            raise refusal

        if paid:
            self._paid_calls -= 1
            # Looks that a solver took for this call's further images must not admit further calls.
            used = 1 if self._is_tool else max(1, new_images)
            self._promised_calls = max(0, self._promised_calls - used)
        else:
            self.spent.looks += new_images
        if overrun:
            owner._last_calls -= 1
            owner.forced_by = overrun
        try:
            yield paid
        except Exception:
            # A request that overflowed can be made shorter and sent again.
            if overrun:
                owner._last_calls += 1
            raise

    def charge(self, role: Role, reply: Reply, is_shared: bool = False) -> None:
        if is_shared:
            self.spent.shared += reply.usage
        self.spent.usage[role] = self.spent.usage.get(role, Usage()) + reply.usage
        if not self._is_tool:
            self.charge_seconds(reply.seconds)

    def charge_seconds(self, seconds: float) -> None:
        self.spent.seconds += seconds

    def allow_another_last_call(self) -> None:
        self._last_calls += 1

    def clear_forced(self) -> None:
        self.forced_by = None

    def _refusal(self, looks: int, used_up: BudgetName | None) -> OutOfBudget | None:
        left = self.looks_left
        if left is not None and looks > left:
            message = f"Refused: that needs {looks} looks and {left} are left. None was made."
            return OutOfBudget(message, "looks")
        return OutOfBudget(f"Refused: the {used_up} budget is used up.", used_up) if used_up else None
