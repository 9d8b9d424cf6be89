"""Generation with transformers. Only the embedded model's process imports this."""

import io
import itertools
import json
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from docvqa.core.errors import ContextOverflow, SetupError, require_extra
from docvqa.core.messages import ChatMessage
from docvqa.core.models import Choice, EncodedImage, Options, Reply, Request, Usage
from docvqa.models.chat import Json
from docvqa.models.config import ModelConfig
from docvqa.models.payloads import TOP_LOGPROBS
from docvqa.models.replies import split_reasoning
from docvqa.util.strings import well_formed

DEFAULT_MAX_TOKENS = 1024
GUESSED_TOKENS = 12


class Generator:
    def __init__(self, config: ModelConfig) -> None:
        device = _best_device() if config.device == "auto" else config.device
        dtype = _fastest_dtype(device) if config.dtype == "auto" else config.dtype
        transformers.utils.logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs, disable=True))
        model, self._processor = _load(config, dtype)
        self._model = model.to(device).eval()
        self._tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self._context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        ends = self._model.generation_config.eos_token_id or self._tokenizer.eos_token_id
        self._ends = set(ends) if isinstance(ends, list) else {ends}
        special = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        # A wrong guess must be undone, which sliding windows, recurrent layers and image offsets prevent.
        text = self._model.config.get_text_config()
        self._can_guess = not (
            set(getattr(text, "layer_types", None) or ()) - {"full_attention"}
            or getattr(text, "sliding_window", None)
            or any(hasattr(module, "rope_deltas") for module in self._model.modules())
        )

    def complete(self, config: ModelConfig, request: Request, cancelled: Callable[[], bool]) -> Reply:
        start, options = time.monotonic(), request.options
        inputs = self._inputs(config, request)
        length = inputs["input_ids"].shape[1]
        if self._context and length >= self._context:
            raise ContextOverflow(f"{config.model} takes {self._context} tokens, and was sent {length}.")
        budget = config.max_tokens_for(options) or DEFAULT_MAX_TOKENS
        budget = min(budget, self._context - length) if self._context else budget
        sampling = _sampling(config, options)
        # Greedy choices are all alike, so one is generated.
        count = options.n if sampling["do_sample"] else 1
        text_only = not any(message.images for message in request.messages)
        if text_only and self._can_guess and not sampling["do_sample"] and not options.logprobs:
            # Code mostly repeats earlier turns. Guessing from them checks many tokens in one pass.
            sampling["prompt_lookup_num_tokens"] = GUESSED_TOKENS
        if config.presence_penalty:
            sampling["logits_processor"] = [partial(_penalised, config.presence_penalty, length)]
        first_logits: list[Any] = []

        # `output_logits` would keep those of every step.
        def keep_first(module: Any, args: Any, output: Any) -> None:
            if not first_logits:
                first_logits.append(output.logits[0, -1].clone())

        with torch.inference_mode(), self._model.register_forward_hook(keep_first):
            output = self._model.generate(
                **inputs,
                **(sampling | config.extra_body),
                max_new_tokens=budget,
                num_return_sequences=count,
                stopping_criteria=[lambda ids, scores, **_: torch.full_like(ids[:, 0], cancelled()).bool()],
                return_dict_in_generate=True,
            )
        logprobs = self._likeliest(first_logits[0]) if options.logprobs else {}
        rows = [self._until_end(row) for row in output.sequences[:, length:].tolist()]
        rows *= options.n // count
        choices = [self._choice(row, logprobs, config.thinks(options)) for row in rows]
        usage = Usage(1, length, sum(map(len, rows)), cost=0.0)
        return Reply(choices, usage, time.monotonic() - start)

    def _inputs(self, config: ModelConfig, request: Request) -> Any:
        thinks, splitting = config.thinks(request.options), config.do_image_splitting
        options: Json = {} if thinks is None else {"enable_thinking": thinks}
        sees = self._processor is not self._tokenizer
        if sees and splitting is not None:
            options["processor_kwargs"] = {"do_image_splitting": splitting}
        if not sees and any(message.images for message in request.messages):
            raise SetupError(
                f"{config.model} reads only text, and was sent an image. Use it as the reasoner of a solver"
                " that writes code, with a vision model as vlm."
            )
        chat = [
            {"role": message.role, "content": self._content(message) if sees else self._as_text(message.text)}
            for message in request.messages
        ]
        inputs = self._processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt", **options
        )
        return transformers.BatchFeature(dict(inputs)).to(self._model.device, dtype=self._model.dtype)

    def _content(self, message: ChatMessage[EncodedImage]) -> list[Json]:
        content: list[Json] = []
        for is_text, group in itertools.groupby(message.parts or ("",), lambda part: isinstance(part, str)):
            parts: list[Any] = list(group)
            if is_text:
                content.append({"type": "text", "text": self._as_text("\n".join(parts))})
            else:
                content += [{"type": "image", "image": Image.open(io.BytesIO(part.data))} for part in parts]
        return content

    def _as_text(self, text: str) -> str:
        """Breaks up each control token in a text, such as <image>, so that it does not act as one."""
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", well_formed(text))

    def _until_end(self, tokens: list[int]) -> list[int]:
        end = next((index for index, token in enumerate(tokens) if token in self._ends), len(tokens))
        return tokens[: end + 1]

    def _choice(self, tokens: list[int], logprobs: dict[str, float], thinks: bool | None) -> Choice:
        ended = tokens[-1] in self._ends
        content = self._tokenizer.decode(tokens, skip_special_tokens=True).strip()
        text, reasoning = split_reasoning(content, unfinished=bool(thinks) and not ended)
        return Choice(
            text, reasoning, finish_reason="stop" if ended else "length", first_token_logprobs=logprobs
        )

    def _likeliest(self, logits: Any) -> dict[str, float]:
        values, tokens = logits.float().log_softmax(-1).topk(TOP_LOGPROBS)
        # Different tokens can have one text; the likeliest comes last and so stays.
        pairs = reversed(list(zip(tokens.tolist(), values.tolist(), strict=True)))
        return {self._tokenizer.decode([token]): value for token, value in pairs}


def _load(config: ModelConfig, dtype: str) -> tuple[Any, Any]:
    """Loads the model and its processor, or a text model's tokenizer. An adapter names its base."""
    source = base = templates = str(Path(config.name).expanduser())
    if adapter := transformers.utils.find_adapter_config_file(source):
        require_extra(f"The LoRA adapter {config.name}", "train", "peft")
        base = json.loads(Path(adapter).read_bytes())["base_model_name_or_path"]
        # A trainer saves the tokenizer beside the adapter, and may have changed its chat template.
        templates = source if Path(source, "tokenizer_config.json").exists() else base
    architecture = transformers.AutoConfig.from_pretrained(base, trust_remote_code=False)
    sees = type(architecture) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    reader = transformers.AutoProcessor if sees else transformers.AutoTokenizer
    processor = reader.from_pretrained(templates, trust_remote_code=False)
    if not processor.chat_template:
        raise SetupError(f"{config.model} has no chat template. Use an instruction-tuned model.")
    loader = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(base, dtype=dtype, trust_remote_code=False)
    if adapter:
        model.load_adapter(source)
    return model, processor


def _sampling(config: ModelConfig, options: Options) -> Json:
    temperature = config.temperature_for(options)
    if temperature == 0:
        return {"do_sample": False}
    given = {"temperature": temperature, "top_p": config.top_p, "top_k": config.top_k}
    return {"do_sample": True, **{name: value for name, value in given.items() if value is not None}}


def _penalised(penalty: float, prompt_length: int, tokens: Any, scores: Any) -> Any:
    """Applies the presence penalty that transformers lacks: it lowers each token that the reply holds."""
    return scores - torch.zeros_like(scores).scatter(1, tokens[:, prompt_length:], penalty)


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _fastest_dtype(device: str) -> str:
    """Picks bfloat16 only where the hardware has it, since torch emulates it slowly."""
    if device.startswith("cuda"):
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    if device == "cpu":
        return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
    return "float16"
