"""Finding the data files of one split, in a local copy or on the hub. A local copy needs no network."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from docvqa.core.errors import SetupError

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SYNONYMS = {
    "val": ("validation",),
    "validation": ("val",),
    "hrbench_4k": ("hr_bench_4k", "HRBench4K"),
    "hrbench_8k": ("hr_bench_8k", "HRBench8K"),
}
_SPLIT_WORD = re.compile(r"(?<![A-Za-z])(train|val|validation|dev|test|hr_?bench_?[48]k)(?![A-Za-z])", re.I)
_FILE_SUFFIXES = (".parquet", ".tsv", ".json", ".jsonl", ".zip")


@dataclass(frozen=True)
class Source:
    """A split of a dataset. `dataset` is a path or a hub id, and `subset` is what the hub calls a config."""

    dataset: str
    split: str
    subset: str | None = None
    revision: str | None = None

    @property
    def split_names(self) -> tuple[str, ...]:
        return (self.split, *_SYNONYMS.get(self.split, ()))

    def check_split(self, name: str, default: str | None = None) -> None:
        """Refuses a file or folder that holds another split, as its `name` or else `default` says."""
        held = _SPLIT_WORD.findall(name) or ([default] if default else [])
        if held and {word.lower() for word in held}.isdisjoint(own.lower() for own in self.split_names):
            rename = "" if default else f" If it does hold {self.split}, put that word in its name."
            raise SetupError(f"{self.no_such_split(', '.join(held))}{rename}")

    def no_such_split(self, available: str) -> SetupError:
        return SetupError(f"data.split: {self.dataset} has no split {self.split!r}. It has: {available}.")


@dataclass(frozen=True)
class Layout:
    """How a benchmark is laid out where it is JSON beside page files.

    `files` are globs for the JSON, the preferred first, and `hub_file` is its name on the hub, if it is no
    table there. In both, `{split}` is the split. The pages lie in one of `folders`: on the hub, the first.
    `only_split` is the split of a benchmark that has just one, and whose files do not name it.
    """

    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ("",)
    hub_file: str | None = None
    only_split: str | None = None


@dataclass(frozen=True)
class DataFiles:
    """The files of a split. `snapshot` is the folder into which the hub's files are downloaded."""

    paths: list[Path]
    revision: str | None = None
    snapshot: Path | None = None


def is_hub_id(dataset: str) -> bool:
    return (
        bool(_HUB_ID.fullmatch(dataset))
        and not dataset.endswith(_FILE_SUFFIXES)
        and not Path(dataset).expanduser().exists()
    )


def local_files(source: Source, layout: Layout) -> DataFiles:
    place = Path(source.dataset).expanduser().absolute()
    if not place.exists():
        raise SetupError(f"data.dataset: {place} does not exist, and it is not a hub id such as owner/name.")
    if place.is_file():
        source.check_split(place.stem, layout.only_split)
        return DataFiles([place])
    if source.subset and (place / source.subset).is_dir():
        place /= source.subset
    try:
        if (place / "dataset_dict.json").exists():
            return DataFiles(_saved_files(_saved_split(place, source)))
        if (place / "state.json").exists():
            saved = json.loads((place / "state.json").read_bytes()).get("_split") or ""
            # A table loaded from files is called train, whatever it holds, so the folder's name leads.
            source.check_split(place.name if _SPLIT_WORD.search(place.name) else saved, layout.only_split)
            return DataFiles(_saved_files(place))
    except (OSError, ValueError, KeyError) as error:
        raise SetupError(f"{place} is not a complete `save_to_disk` folder: {error}.") from None
    if found := _json_file(place, source, layout):
        source.check_split("", layout.only_split)
    return DataFiles(found or _table_files(place, source, layout))


def page_folder(files: DataFiles, layout: Layout, names: Sequence[str]) -> Path:
    """Finds the folder of the page files: beside the questions, or beside their folder."""
    if files.snapshot:
        return files.snapshot / layout.folders[0]
    here = files.paths[0].parent
    folders = [base / folder for base in (here, here.parent) for folder in layout.folders]
    for folder in folders:
        if not names or any((folder / name).exists() for name in names):
            return folder
    raise SetupError(
        f"data.dataset: no page that {files.paths[0]} names is there, such as {folders[0] / names[0]}."
    )


def files_by_name(folder: Path) -> dict[str, Path]:
    """Lists the files at any depth of a folder, for a dataset whose copies arrange them in several ways."""
    # A large folder of pages is often a link to another disk.
    tops = [folder, *(path for path in folder.glob("*") if path.is_symlink() and path.is_dir())]
    walked = sorted((entry for top in tops for entry in os.walk(top)), reverse=True)
    return {name: Path(parent, name) for parent, _, names in walked for name in names}


def _json_file(folder: Path, source: Source, layout: Layout) -> list[Path]:
    globs = [name.format(split=split) for name in layout.files for split in source.split_names]
    found = (path for depth in ("", "[!.]*/") for glob in globs for path in sorted(folder.glob(depth + glob)))
    return list(islice(found, 1))


def _saved_split(folder: Path, source: Source) -> Path:
    splits = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
    for name in source.split_names:
        if name in splits:
            return folder / name
    raise source.no_such_split(", ".join(splits))


def _saved_files(folder: Path) -> list[Path]:
    state = json.loads((folder / "state.json").read_bytes())
    return [folder / entry["filename"] for entry in state["_data_files"]]


def _table_files(folder: Path, source: Source, layout: Layout) -> list[Path]:
    """Finds the split's tables: as on the hub, those with its name as a word in their path."""
    found = sorted(
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix in (".parquet", ".tsv")
    )
    visible = [path for path in found if not any(part.startswith(".") for part in path.parts)]
    if not visible:
        if zipped := sorted(folder.glob("*.zip")):
            return zipped
        globs = [depth + name.format(split="*") for name in layout.files for depth in ("", "[!.]*/")]
        names = (path.stem for glob in globs for path in sorted(folder.glob(glob)))
        if others := [word for name in names for word in _SPLIT_WORD.findall(name)]:
            raise source.no_such_split(", ".join(dict.fromkeys(others)))
        wanted = ["parquet files", *(name.format(split=source.split) for name in layout.files)]
        raise SetupError(
            f"data.dataset: {folder} holds no {' or '.join(wanted)}, and is no `save_to_disk` folder."
        )
    for suffix, name in product((".parquet", ".tsv"), source.split_names):
        word = re.compile(rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])")
        if chosen := [
            folder / path for path in visible if path.suffix == suffix and word.search(path.as_posix())
        ]:
            return chosen
    shards = (re.sub(r"-\d+-of-\d+", "-*", path.as_posix()) for path in visible)
    raise source.no_such_split(", ".join(dict.fromkeys(shards)))
