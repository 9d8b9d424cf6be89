"""The formats of an export. Each makes a row of a transcript, and a dataset of the folder of rows."""

import itertools
import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml
from PIL import Image

from docvqa.core.messages import Message
from docvqa.core.views import Picture
from docvqa.models.chat import Json, chat_message, chat_tools, text_part
from docvqa.training.transcripts import Transcript

TRANSCRIPTS = "transcripts.jsonl"
IMAGES = "images"
_PARQUET = "train.parquet"
_ROWS_AT_ONCE = 32
# LLaMA-Factory counts these in the text, and wants a file for each.
_PLACEHOLDER = re.compile(r"<(?=(?:image|video|audio)>)")
_HOW_TO_TRAIN = (
    "# In this folder: llamafactory-cli train train.yaml model_name_or_path=MODEL template=TEMPLATE\n"
)
# Upper bounds: a patch of Qwen's, an image that a model cuts into tiles, and a template's own instructions.
_PIXELS_IN_TOKEN, _TILED_IMAGE_TOKENS, _TEMPLATE_TOKENS = 28 * 28, 4096, 1024

Files = Mapping[Picture, str]


@dataclass(frozen=True)
class Format:
    """An export format. With `per_turn`, a row trains only its last reply, so each reply needs a row.

    With `all_or_last`, its trainer learns either every reply of every row, or only the last of each.
    `finish` is told whether each reply has a row.
    """

    row: Callable[[Transcript, Files], Json]
    finish: Callable[[Path, bool], None] = lambda folder, per_turn: None
    file: str = TRANSCRIPTS
    per_turn: bool = False
    all_or_last: bool = False


def _chat_row(transcript: Transcript, files: Files) -> Json:
    messages = [
        _with_parts(chat_message(message, lambda picture: {"type": "image", "image": files[picture]}))
        for message in transcript.messages
    ]
    return {"messages": messages, "tools": chat_tools(transcript.tools)}


def _with_parts(message: Json) -> Json:
    """Writes a message's content as parts, since Arrow cannot read a column of both text and lists."""
    content = message["content"]
    return message | {"content": [text_part(content)] if isinstance(content, str) else content}


def _trl_row(transcript: Transcript, files: Files) -> Json:
    messages = [chat_message(message, lambda picture: {"type": "image"}) for message in transcript.messages]
    for message, original in zip(messages, transcript.messages, strict=True):
        for call, written in zip(message.get("tool_calls", ()), original.tool_calls, strict=True):
            call["function"]["arguments"] = written.parsed_arguments() or {}
    # TRL puts all the images into the first user message that is text, and text models cannot take parts.
    *prompt, reply = map(_with_parts, messages) if files else messages
    return {"prompt": prompt, "completion": [reply], "tools": json.dumps(chat_tools(transcript.tools))}


def _to_parquet(folder: Path, per_turn: bool) -> None:
    """Rewrites the rows as Parquet, which can tell `datasets` that a column holds images or free JSON."""
    import pyarrow as pa
    from pyarrow import parquet

    image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    nested = {"prompt": (pa.json_(), "Json"), "completion": (pa.json_(), "Json")}
    # TRL refuses a dataset with this column for a text model, even if it is empty.
    nested |= {IMAGES: (image, "Image")} if (folder / IMAGES).exists() else {}
    numbers = {"reward": pa.float64(), "trial": pa.int64(), "turn": pa.int64()}
    plain = [name for name in next(_rows(folder)) if name not in (*nested, IMAGES)]
    features = {name: {"_type": "List", "feature": {"_type": kind}} for name, (_, kind) in nested.items()}
    schema = pa.schema(
        {name: pa.list_(kind) for name, (kind, _) in nested.items()}
        | {name: numbers.get(name, pa.string()) for name in plain},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )

    def cells(row: Json) -> Json:
        images = [{"bytes": (folder / file).read_bytes(), "path": Path(file).name} for file in row[IMAGES]]
        return (
            row
            | {IMAGES: images}
            | {name: list(map(json.dumps, row[name])) for name in ("prompt", "completion")}
        )

    rows = map(cells, _rows(folder))
    with parquet.ParquetWriter(folder / _PARQUET, schema, dictionary_pagesize_limit=2**28) as writer:
        while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            writer.write_table(pa.Table.from_pylist(batch).select(schema.names).cast(schema))
    (folder / TRANSCRIPTS).unlink()
    shutil.rmtree(folder / IMAGES, ignore_errors=True)


def _rows(folder: Path) -> Iterator[Json]:
    with (folder / TRANSCRIPTS).open("rb") as lines:
        yield from map(json.loads, lines)


def _sharegpt_row(transcript: Transcript, files: Files) -> Json:
    """Writes turns that alternate, so the results of a step's calls and the images after them are one."""
    turns = []
    for _, group in itertools.groupby(transcript.messages, lambda m: m.role.replace("tool", "user")):
        first, *others = group
        speaker = {"system": "system", "user": "human", "tool": "observation", "assistant": "gpt"}[first.role]
        value = "\n".join(map(_sharegpt_text, [first, *others]))
        turns.append({"from": "function_call" if first.tool_calls else speaker, "value": value})
    tools = [tool["function"] for tool in chat_tools(transcript.tools)]
    return {"conversations": turns, "tools": json.dumps(tools, ensure_ascii=False) if tools else ""}


def _sharegpt_text(message: Message) -> str:
    def as_text(text: str) -> str:
        return _PLACEHOLDER.sub("< ", text)

    text = "\n".join(as_text(part) if isinstance(part, str) else "<image>" for part in message.parts if part)
    if message.reasoning:
        text = f"<think>\n{as_text(message.reasoning)}\n</think>\n\n{text}"
    if message.tool_calls:
        calls = [
            {"name": call.name, "arguments": call.parsed_arguments() or {}} for call in message.tool_calls
        ]
        written = json.dumps(calls, ensure_ascii=False).replace("<", "\\u003c")
        text = text.replace("<tool_call>", "< tool_call>") + f"<tool_call>{written}</tool_call>"
    return text


def _describe_for_llama_factory(folder: Path, per_turn: bool) -> None:
    columns = {"messages": "conversations", "tools": "tools"}
    columns |= {IMAGES: IMAGES} if (folder / IMAGES).exists() else {}
    dataset = {"file_name": TRANSCRIPTS, "formatting": "sharegpt", "columns": columns}
    (folder / "dataset_info.json").write_text(json.dumps({"docvqa": dataset}, indent=2) + "\n")
    (folder / "train.yaml").write_text(
        _HOW_TO_TRAIN + yaml.safe_dump(_training_config(folder, per_turn), sort_keys=False)
    )


def _training_config(folder: Path, per_turn: bool) -> Json:
    """LLaMA-Factory's defaults would cut a row at 2,048 tokens, and shrink its images to 768 x 768 pixels."""
    pixels = {f"{IMAGES}/{path.name}": _pixels(path) for path in folder.glob(f"{IMAGES}/*")}
    longest, thinks = 0, False
    for row in _rows(folder):
        # No token is shorter than a byte, and the JSON around each turn outweighs a chat template's marks.
        text = json.dumps([row["conversations"], row["tools"]], ensure_ascii=False).encode()
        images = sum(max(pixels[file] // _PIXELS_IN_TOKEN, _TILED_IMAGE_TOKENS) for file in row[IMAGES])
        longest = max(longest, len(text) + images)
        thinks |= any(turn["value"].startswith("<think>") for turn in row["conversations"])
    return {
        "stage": "sft",
        "do_train": True,
        "finetuning_type": "lora",
        "dataset": "docvqa",
        "dataset_dir": ".",
        "output_dir": "adapter",
        "cutoff_len": longest + _TEMPLATE_TOKENS,
        "image_max_pixels": max([768 * 768, *pixels.values()]),
        "mask_history": per_turn,
        "enable_thinking": thinks,
        "per_device_train_batch_size": 1,
        "report_to": "none",
    }


def _pixels(path: Path) -> int:
    with Image.open(path) as image:
        return image.width * image.height


FORMATS = {
    "chat": Format(_chat_row),
    "trl": Format(_trl_row, _to_parquet, _PARQUET, per_turn=True),
    "sharegpt": Format(_sharegpt_row, _describe_for_llama_factory, all_or_last=True),
}
