"""A protocol: a named choice of which pages are shown and how answers are scored."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal

from docvqa.core.settings import Settings


class Protocol(Settings):
    """What a file in `configs/protocol/` says of itself. `sets` are the keys and values that it sets."""

    name: str
    benchmarks: tuple[str, ...] = ()
    reviewers: tuple[Literal["extractor", "judge"], ...] = ()
    sets: dict[str, Any] = {}

    def title(self, config: Mapping[str, Any], reviewers: Collection[str]) -> str:
        """Its name, followed by every way in which a run's config and reviewers depart from it."""
        departures = list(_departures(self.sets, config))
        departures += [f"no {role}" for role in self.reviewers if role not in reviewers]
        departures += [f"an added {role}" for role in reviewers if role not in self.reviewers]
        title = f"{self.name} with {', '.join(departures)}" if departures else self.name
        return (
            f"{title} (an oracle: only the gold pages are shown)"
            if config.get("diagnostic") == "oracle"
            else title
        )


def _departures(wanted: Mapping[str, Any], config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in wanted.items():
        given = config.get(key)
        if isinstance(value, Mapping) and isinstance(given, Mapping):
            yield from _departures(value, given, f"{prefix}{key}.")
        elif given != value:
            yield f"{prefix}{key}={'null' if given is None else given}"
