"""The labels and values of one document, and its question. No label occurs twice."""

from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

Kind = Literal["direct", "two_hop", "unanswerable"]

# No two words share a stem, and none is a stop word or occurs in a question's own wording.
_FIRST_WORDS = """
    Amber Apple Arctic Aspen Azure Birch Black Blue Brass Brick Bronze Cedar Cherry Clay Coast Cobalt Coral
    Cotton Delta Desert Eagle East Falcon Fern Flint Forest Frost Glass Gold Green Hazel Honey Indigo Iron
    Ivory Jade Lake Lemon Lilac Linen Lunar Maple Marble Mint North Oak Ocean Olive Pearl Pine Polar Quartz
    River Ruby Silver Slate Solar South Steel Stone Tiger Violet West Willow
"""
_SECOND_WORDS = """
    Anchor Axle Barrel Basket Beam Bell Belt Bench Blade Boiler Bolt Bottle Bridge Brush Bucket Cabin Cable
    Candle Chain Clamp Clock Coil Crane Crate Depot Dial Dock Drill Drum Engine Fan Fence Filter Flask Frame
    Funnel Gate Gauge Gear Hinge Hook Kettle Ladder Lamp Latch Lever Mill Mirror Motor Nozzle Panel Pipe
    Piston Pulley Pump Rail Rotor Shaft Socket Spring Switch Tank Tower Valve
"""
FIRST, SECOND = _FIRST_WORDS.split(), _SECOND_WORDS.split()
_PAIRS = len(FIRST) * len(SECOND)
_NUMBERS = range(10, 100)
# Without the letters that can be taken for digits.
_LETTERS = "ACEFHKLMNPRTUVWXY"
_WORD_SHARE = 0.05

FEWEST_LABELS = 6
MOST_LABELS = 300_000


class Label(NamedTuple):
    """The name of a value: two words, and a number if a document needs more labels than there are pairs."""

    first: str
    second: str
    number: str

    def __str__(self) -> str:
        return " ".join(self).rstrip()


@dataclass(frozen=True)
class Puzzle:
    """A question with its document's values. `trail` holds the labels that lead to the answer, in order."""

    values: dict[str, str]
    question: str
    answer: str
    trail: list[str]


def make_puzzle(kind: Kind, size: int, random: Random) -> Puzzle:
    numbers = [""] if size < _PAIRS else [str(number) for number in _NUMBERS]
    firsts, seconds, number = random.sample(FIRST, 4), random.sample(SECOND, 4), random.choice(numbers)
    target, code = Label(firsts[0], seconds[0], number), _code(random)
    look_alikes = [
        *(target._replace(first=word) for word in firsts[1:3]),
        *(target._replace(second=word) for word in seconds[1:3]),
    ]
    values = {target: code} | dict(zip(look_alikes, _near(code, len(look_alikes), random), strict=True))
    question, answer, trail = f'What is the code next to "{target}"?', code, [target]
    if kind == "two_hop":
        pointer = Label(firsts[3], seconds[3], number)
        values[pointer] = target.first
        question = (
            f'The word next to "{pointer}" completes the label "{target._replace(first="___")}". '
            "What is the code next to that label?"
        )
        trail = [pointer, target]
    _fill(values, size + (kind == "unanswerable"), numbers, random)
    if kind == "unanswerable":
        del values[target]
        answer, trail = "Unknown", []
    shuffled = random.sample(list(values.items()), size)
    return Puzzle({str(label): value for label, value in shuffled}, question, answer, list(map(str, trail)))


def _fill(values: dict[Label, str], size: int, numbers: list[str], random: Random) -> None:
    """Adds labels until there are `size`. Some values are words, so that a pointer does not stand out."""
    for draw in random.sample(range(_PAIRS * len(numbers)), size):
        if len(values) == size:
            return
        number, pair = divmod(draw, _PAIRS)
        label = Label(FIRST[pair // len(SECOND)], SECOND[pair % len(SECOND)], numbers[number])
        values.setdefault(label, random.choice(FIRST) if random.random() < _WORD_SHARE else _code(random))


def _code(random: Random) -> str:
    return f"{random.choice(_LETTERS)}{random.randrange(100, 1000)}"


def _near(code: str, count: int, random: Random) -> list[str]:
    """Codes that differ from this one in their last digit only."""
    return [code[:-1] + digit for digit in random.sample("0123456789".replace(code[-1], ""), count)]
