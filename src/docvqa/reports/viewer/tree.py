"""An episode's events as a tree. Attempts, delegated tasks and examiners are all nodes of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from docvqa.core.errors import BudgetName
from docvqa.core.events import Attempt, Call, Decision, Event, Finish, Look, Observation, Prompt, Refinement

_DELEGATED = "task"


@dataclass
class Node:
    """An agent's turns, or the `children` among which a solver made its `decision`.

    A delegated task lies inside the turn that handed it out. `number` ranks it among its parent's children.
    """

    name: str = ""
    number: int = 0
    turns: dict[int, list["Event | Node"]] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)
    decision: Decision | None = None
    finish: Finish | None = None
    attempt: Attempt | None = None
    is_delegated: bool = False

    @property
    def entries(self) -> Iterator["Event | Node"]:
        return (entry for entries in self.turns.values() for entry in entries)

    @property
    def prompt(self) -> Prompt | None:
        return next((entry for entry in self.entries if isinstance(entry, Prompt)), None)

    @property
    def exhausted(self) -> BudgetName | None:
        ending = self.attempt or self.finish
        return ending.exhausted if ending else None

    def events(self) -> Iterator[Event]:
        """Yields its own events and those of all nodes below it."""
        for entry in (*self.entries, *self.children):
            yield from entry.events() if isinstance(entry, Node) else [entry]


@dataclass
class _Agent:
    """What was recorded under one path. Each decision comes with the children that had begun by then."""

    path: str
    turn: int = 0
    turns: dict[int, list["Event | _Agent"]] = field(default_factory=dict)
    children: dict[str, "_Agent"] = field(default_factory=dict)
    decisions: list[tuple[Decision, list[str]]] = field(default_factory=list)
    finish: Finish | None = None

    @property
    def name_and_number(self) -> tuple[str, int]:
        own = self.path.rpartition("/")[2]
        name, _, number = own.rpartition("-")
        return (name, int(number)) if number.isdecimal() and len(number) < 10 else (own, 0)


def tree_of(events: Iterable[Event]) -> Node:
    agents = {"": _Agent("")}

    def agent_at(path: str) -> _Agent:
        if path not in agents:
            parent = agent_at(path.rpartition("/")[0])
            agents[path] = child = _Agent(path)
            if child.name_and_number[0] == _DELEGATED:
                parent.turns.setdefault(parent.turn, []).append(child)
            else:
                parent.children[path] = child
        return agents[path]

    for event in events:
        agent = agent_at(event.agent)
        if isinstance(event, Decision):
            agent.decisions.append((event, list(agent.children)))
        elif isinstance(event, Finish):
            agent.finish = event
        else:
            agent.turn = event.turn
            agent.turns.setdefault(event.turn, []).append(event)
    return _node(agents[""])


def _node(agent: _Agent) -> Node:
    """A solver makes its first attempt in its own conversation, so each decision wraps what came before."""
    node = Node(turns={turn: _in_order(entries) for turn, entries in sorted(agent.turns.items())})
    waiting = {path: _node(child) for path, child in agent.children.items()}
    attempts = {attempt.agent for decision, _ in agent.decisions for attempt in decision.attempts}
    for decision, begun in agent.decisions:
        children = [waiting.pop(path) for path in begun if path in waiting and path not in attempts]
        for attempt in decision.attempts:
            made = node if attempt.agent == agent.path else waiting.pop(attempt.agent, Node())
            children.append(replace(made, name=attempt.name, attempt=attempt))
        node = Node(children=sorted(children, key=_order), decision=decision)
    name, number = agent.name_and_number
    return replace(
        node,
        name=f"{name} {number}" if name == _DELEGATED else name,
        number=number,
        children=node.children + sorted(waiting.values(), key=_order),
        finish=agent.finish,
        is_delegated=name == _DELEGATED,
    )


def _in_order(recorded: Sequence["Event | _Agent"]) -> list[Event | Node]:
    """Puts the looks of a batch, and likewise its tasks, as they were asked for. The calls go last."""
    entries = [
        _node(one) if isinstance(one, _Agent) else one for one in recorded if not isinstance(one, Call)
    ]
    for position, (look, told) in enumerate(pairwise(entries.copy())):
        # A program's own tool call is recorded with its result, and so after the look that it made.
        if (
            isinstance(look, Look)
            and isinstance(told, Observation)
            and any(m.tool_calls for m in told.messages)
        ):
            entries[position : position + 2] = told, look
    batches = groupby(entries, lambda entry: (isinstance(entry, Node), isinstance(entry, Look | Refinement)))
    ordered = [entry for _, batch in batches for entry in sorted(batch, key=_order)]
    return [*ordered, *(one for one in recorded if isinstance(one, Call))]


def _order(entry: Event | Node) -> int:
    if isinstance(entry, Node):
        return entry.number
    return entry.order if isinstance(entry, Look | Refinement) else 0
