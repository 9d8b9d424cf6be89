"""Made-up tables of the kinds that documents hold, each with the grid that a person would read."""

from dataclasses import dataclass, field

NOUNS = [
    *("harbour", "dredging", "berth", "crane", "pilot", "cargo", "timber", "grain", "fuel", "repair"),
    *("licence", "storage", "freight", "mooring", "survey", "insurance", "lease", "tax", "interest"),
    *("wages", "pension", "equipment", "vessel", "warehouse", "quay", "ferry", "permit", "deposit"),
]
JOINERS = ["of", "and", "for", "from", "under", "after", "with", "in"]
PLACES = [
    *("Ashford", "Birchley", "Cedarton", "Elmwick", "Fernfield", "Hazelby"),
    *("Larchmoor", "Oakham", "Rowanton", "Thornley", "Willowby", "Yewdale"),
]
PEOPLE = [
    *("Ada Okafor", "Liam Brandt", "Mei Tanaka", "Omar Haddad"),
    *("Ines Duarte", "Piotr Nowak", "Sara Lind", "Tom Reyes"),
]


@dataclass
class Grid:
    """`groups` are headings over the columns, each with how many it spans. `figures` are numeric."""

    columns: list
    rows: list
    figures: set
    widths: list
    groups: list = field(default_factory=list)

    @property
    def wanted(self):
        over = [name for name, span in self.groups for _ in range(span)] or [""] * len(self.columns)
        return [[f"{a} {b}".strip() for a, b in zip(over, self.columns, strict=True)], *self.rows]


def words(random, least, most):
    count = random.randint(least, most)
    chosen = [random.choice(JOINERS if n % 3 == 1 and n < count - 1 else NOUNS) for n in range(count)]
    return " ".join(chosen).capitalize()


def amount(random):
    number = f"{random.randint(1, 10 ** random.randint(2, 5)):,}"
    return random.choices([number, f"({number})", "—"], [12, 3, 1])[0]


def statement(random):
    """Accounts, with subheadings, long labels and currency signs in the first and last rows."""
    years = [str(2024 - n) for n in range(random.randint(2, 4))]
    rows = []
    for _ in range(random.randint(2, 3)):
        rows.append([f"{words(random, 1, 2)}:", *[""] * len(years)])
        for _ in range(random.randint(2, 4)):
            label = words(random, 9, 12) if random.random() < 0.2 else words(random, 1, 4)
            rows.append([label, *(amount(random) for _ in years)])
    for row in (rows[1], rows[-1]):
        row[1:] = [f"$ {cell}" for cell in row[1:]]
    groups = random.choice([[], [("", 1), ("Year ended June 30", len(years))]])
    return Grid(["", *years], rows, set(range(1, len(years) + 1)), [4, *[1.3] * len(years)], groups)


def ledger(random):
    """A bank statement, in which each row leaves one of two columns empty."""
    rows = []
    for day in sorted(random.sample(range(1, 29), random.randint(5, 12))):
        paid = [f"{random.uniform(3, 2000):,.2f}", ""][:: random.choice([1, -1])]
        rows.append([f"{day:02} May", words(random, 1, 7), *paid, f"{random.uniform(900, 9000):,.2f}"])
    return Grid(
        ["Date", "Details", "Paid out", "Paid in", "Balance"], rows, {2, 3, 4}, [1.1, 3, 1.3, 1.3, 1.3]
    )


def survey(random):
    """Counts under two or three headings that span columns, with a few missing."""
    names = random.sample(["Adults", "Children", "Members", "Visitors"], random.randint(2, 3))
    spans = [random.randint(2, 5 - len(names)) for _ in names]
    columns = [name for span in spans for name in ["Spring", "Summer", "Autumn"][:span]]
    rows = [
        [place, *(f"{random.uniform(1, 99):.1f}" if random.random() > 0.07 else "" for _ in columns)]
        for place in random.sample(PLACES, random.randint(3, 9))
    ]
    groups = [("", 1), *zip(names, spans, strict=True)]
    return Grid(["Site", *columns], rows, set(range(1, len(columns) + 1)), [1.5, *[1] * len(columns)], groups)


def charges(random):
    """Two columns of wrapped text, and a price."""
    rows = [
        [words(random, 2, 8), words(random, 2, 11), f"{random.uniform(5, 900):.2f}"]
        for _ in range(random.randint(3, 7))
    ]
    return Grid(["Service", "Applies to", "Fee"], rows, {2}, [2.2, 3, 1])


def duties(random):
    """Only text, some of it wrapped and some missing."""
    rows = [
        [
            person,
            random.choice(PLACES),
            words(random, 3, 14),
            random.choice(["Open", "Closed", "On hold", ""]),
        ]
        for person in random.sample(PEOPLE, random.randint(3, 7))
    ]
    return Grid(["Officer", "Office", "Duty", "Status"], rows, set(), [1.6, 1.4, 3.5, 1.2])


def parts(random):
    """An order, with codes, names of columns that wrap, and amounts in euros."""
    rows = [
        [
            f"{random.choice('ABKR')}X-{random.randint(100, 999)}",
            words(random, 1, 5),
            str(random.randint(1, 250)),
            f"{random.uniform(1, 900):.2f} €".replace(".", ","),
            f"{random.randint(0, 25)}%",
        ]
        for _ in range(random.randint(2, 10))
    ]
    columns = ["Code", "Description", "Units in the order", "Price before tax", "Discount"]
    return Grid(columns, rows, {2, 3, 4}, [1.1, 3, 1.2, 1.3, 1.3])


KINDS = [statement, ledger, survey, charges, duties, parts]
