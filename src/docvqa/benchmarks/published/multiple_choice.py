"""The multiple-choice benchmarks. Each writes its options out in the same way, and its gold is a letter."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pydantic import BaseModel, FiniteFloat, ValidationError

from docvqa.benchmarks.evidence import with_evidence
from docvqa.benchmarks.published import letter_gold, tags_of, texts_in, unlettered
from docvqa.benchmarks.sources import Layout
from docvqa.benchmarks.table_files import Cells, Columns
from docvqa.benchmarks.tabular import Tabular
from docvqa.core.errors import SetupError
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence, Item, Sample
from docvqa.scoring.choice import with_options
from docvqa.scoring.metrics import CV_BENCH_WEIGHTS
from docvqa.util.files import short_hash

_OPTION_LINE = re.compile(r"^\([A-Z]\) ?(.*)$", re.M)


class _Targets(BaseModel, defer_build=True):
    """The boxes of a question's targets, each as x, y, width and height."""

    bbox: list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]] = []


class VStar(Tabular):
    """V*Bench. The JSON beside an image gives only boxes, since its `options` put the right one first."""

    official_scorer = "choice"
    layout = Layout(files=("{split}_questions.jsonl",), hub_file="{split}_questions.jsonl")

    def items(self, cells: Cells) -> Iterator[Item]:
        # What follows the options says how to reply, which is for the answer rules to say.
        question, *parts = _OPTION_LINE.split(cells["text"])
        options = tuple(option.strip() for option in parts[::2])
        yield Item(
            id=str(cells["question_id"]),
            doc_id=cells["image"],
            text=with_options(question.strip(), options),
            category=cells["category"],
            options=options,
            gold=letter_gold(cells["label"], options),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [cells["image"]]

    def companions(self, page_name: str) -> Sequence[str]:
        return [str(PurePosixPath(page_name).with_suffix(".json"))]

    def finished(self, sample: Sample) -> Sample:
        path = sample.document.files()[0].with_suffix(".json")
        try:
            boxes = _Targets.model_validate_json(path.read_bytes()).bbox
        except FileNotFoundError:
            return sample
        except (OSError, ValidationError) as error:
            raise SetupError(f"Cannot read a `bbox` list of [x, y, width, height] from {path}.") from error
        return with_evidence(
            sample, tuple(Evidence(page=0, box=Box(x, y, x + w, y + h)) for x, y, w, h in boxes)
        )


class HrBench(Tabular):
    """HR-Bench. A question comes four times, with its options in another order in each cycle."""

    official_scorer = "choice"
    metric = "mean_over_cycles"
    columns = Columns(
        required=("index", "question", *"ABCD", "answer", "category", "cycle_category"), images=("image",)
    )

    def items(self, cells: Cells) -> Iterator[Item]:
        options = tuple(str(cells[letter]) for letter in "ABCD")
        yield Item(
            id=str(cells["index"]),
            doc_id=str(cells["index"]),
            text=with_options(cells["question"], options),
            category=cells["category"],
            options=options,
            tags={"cycle": (str(cells["cycle_category"]),)},
            cluster=short_hash([cells["question"], sorted(options)]),
            gold=letter_gold(cells["answer"], options),
        )


class MmeRealWorld(Tabular):
    """MME-RealWorld. A task reads `Perception/Remote Sensing`, and the category is its first part."""

    official_scorer = "choice"
    columns = Columns(
        required=("index", "question", "multi-choice options", "answer", "category", "l2-category"),
        images=("bytes",),
    )
    layout = Layout(files=("MME?RealWorld?Lite.json",), folders=("imgs", "", "images"), only_split="train")

    def items(self, cells: Cells) -> Iterator[Item]:
        if "multi-choice options" not in cells:
            cells = {
                "index": cells["Question_id"],
                "image": cells["Image"],
                "question": cells["Text"],
                "multi-choice options": cells["Answer choices"],
                "answer": cells["Ground truth"],
                "category": f"{cells['Task']}/{cells['Subtask']}",
                "l2-category": cells["Category"],
            }
        options = unlettered(texts_in(cells["multi-choice options"]))
        yield Item(
            id=str(cells["index"]),
            doc_id=str(cells.get("image", cells["index"])),
            text=with_options(cells["question"], options),
            category=cells["category"].partition("/")[0],
            task=cells["category"],
            options=options,
            tags=tags_of(ability=[cells["l2-category"]]),
            gold=letter_gold(cells["answer"], options),
        )

    def page_names(self, cells: Cells) -> Sequence[str]:
        return [cells["Image"]]


class CvBench(Tabular):
    official_scorer = "choice"
    metric = "cv_bench"
    columns = Columns(
        required=("idx", "type", "task", "question", "choices", "answer", "source"), images=("image",)
    )

    def items(self, cells: Cells) -> Iterator[Item]:
        if cells["source"] not in CV_BENCH_WEIGHTS:
            raise ValueError(f"its source {cells['source']!r} is none of {', '.join(CV_BENCH_WEIGHTS)}")
        # The 2D and 3D questions come in separate files, which may each count from 0.
        name, options = f"{cells['type']}-{cells['idx']}", texts_in(cells["choices"])
        yield Item(
            id=name,
            doc_id=name,
            text=with_options(cells["question"], options),
            category=cells["type"],
            task=cells["task"],
            options=options,
            tags={"source": (cells["source"],)},
            gold=letter_gold(cells["answer"], options),
        )
