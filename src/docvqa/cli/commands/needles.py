"""`docvqa needles`: writes generated pages with known answers to a folder."""

import re
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.benchmarks.needles import NeedleSettings, write_needles
from docvqa.config.compose import quoted
from docvqa.config.instantiate import construct
from docvqa.core.errors import SetupError
from docvqa.util.strings import pluralise


def needles(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    count: Annotated[int | None, Option(help="Questions, each with a PDF of its own.")] = None,
    seed: Annotated[int | None, Option(help="The same options give the same set.")] = None,
    page_size: Annotated[str | None, Option(metavar="WxH", help="In pixels, at 144 dpi.")] = None,
    pages: Annotated[int | None, Option(help="Pages in each PDF.")] = None,
    detail_size: Annotated[int | None, Option(help="The type size, in pixels.")] = None,
    layouts: Annotated[str | None, Option(help="Some of table,drawing,shelf,map.")] = None,
    kinds: Annotated[str | None, Option(help="Some of direct,two_hop,unanswerable.")] = None,
) -> None:
    options = {"count": count, "seed": seed, "layouts": layouts, "kinds": kinds}
    options |= {"page_size": page_size, "pages": pages, "detail_size": detail_size}
    given = {name: _value(name, option) for name, option in options.items() if option is not None}
    settings = construct(NeedleSettings, given)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise SetupError(f"{folder} is not empty. Name a new or empty folder.")
        questions = write_needles(settings, folder)
    except OSError as error:
        raise SetupError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    print(f"Wrote {pluralise(settings.count, 'question')}, each with its PDF, to {folder}.")
    print("To run them, add your lm= and vlm= to this command:")
    overrides = ["data=local", f"data.path={_for_hydra(str(questions))}", "data.scorer=exact"]
    print(shlex.join(["docvqa", "eval", *overrides]))


def _value(name: str, option: int | str) -> object:
    if isinstance(option, int):
        return option
    if name != "page_size":
        return [word.strip() for word in option.split(",")]
    if not (size := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", option)):
        raise SetupError(f"--page-size is WIDTHxHEIGHT, such as 4000x3000, not {option}.")
    return size.groups()


def _for_hydra(path: str) -> str:
    return path if re.fullmatch(r"[\w./-]+", path, re.ASCII) else quoted(path)
