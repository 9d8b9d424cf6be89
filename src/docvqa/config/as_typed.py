"""Names on the command line, which Hydra would read as numbers: `1.10` as 1.1, and `2026_12` as 202612."""

import re

from hydra.core.override_parser.overrides_parser import OverridesParser

_NAMING_KEY = re.compile(
    r"\+*(run_id|redo|\w+_dir|data\.(name|split|subset|revision|dataset|sheet|\w*ids|categories|task_patterns))"
)
_ITEM = re.compile(r"""'[^']*'|"[^"]*"|\$\{[^}]*\}|\w+\([^)]*\)|[^\s,\[\]][^,\[\]]*(?<!\s)""")
_NUMBER_OR_FLAG = re.compile(r"[+-]?([\d._]+(e[+-]?[\d_]+)?|inf|nan)|true|false", re.I)


def _as_hydra_reads(name: str) -> str:
    if not _NUMBER_OR_FLAG.fullmatch(name):
        return name
    return str(OverridesParser.create().parse_override(f"name={name}").value())


def with_names_quoted(override: str) -> str:
    """Only those that need it, since a sweep's folders are named after the values as they are written."""

    def kept(item: re.Match[str]) -> str:
        same = _as_hydra_reads(item[0]) == item[0] and item[0] not in ("True", "False")
        return item[0] if same else f'"{item[0]}"'

    key, equals, value = override.partition("=")
    return f"{key}{equals}{_ITEM.sub(kept, value)}" if _NAMING_KEY.fullmatch(key) else override
