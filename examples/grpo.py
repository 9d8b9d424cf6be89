"""Trains a reasoner by GRPO on `docvqa.Env`, with the REPL's output masked. See docs/training.md."""

import argparse
import asyncio
import json
import os

# The libraries read these when they are imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import GenerationConfig
from trl import GRPOConfig, GRPOTrainer

import docvqa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", help="a folder for the adapter")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--env", type=json.loads, default={}, help="the arguments of Env, as JSON")
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--group", type=int, default=4, help="rollouts of each question")
parser.add_argument("--max-tokens", type=int, default=128, help="of one reply")
args = parser.parse_args()
# The reasoner sees no image, so these layers would get no gradient.
VISION = r".*(vision|visual|connector).*"


async def play(question_id, trainer):
    """A whole chat as one sequence. The tokens that were sampled are kept, and never tokenised again."""
    processor, model, ends = trainer.processing_class, trainer.model, trainer.eos_token_ids
    # A vision model comes with a processor, which holds the tokenizer.
    tokenizer = getattr(processor, "tokenizer", processor)

    def rendered(messages):
        if rollout.tools or not all(isinstance(message["content"], str) for message in messages):
            raise SystemExit("This example trains on text alone. Choose a solver such as codeact_chat.")
        thinking = {} if rollout.thinking is None else {"enable_thinking": rollout.thinking}
        return processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **thinking)

    async with await env.reset(question_id) as rollout:
        prompt, tokens, mask = tokenizer.encode(rendered(rollout.messages), add_special_tokens=False), [], []
        while not rollout.done:
            ids = torch.tensor([prompt + tokens], device=model.device)
            output = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids))
            reply = output[0, ids.shape[1] :].tolist()
            tokens, mask = tokens + reply, mask + [1] * len(reply)
            ended, turn = reply[-1] in ends, len(rollout.messages)
            await rollout.step(tokenizer.decode(reply, skip_special_tokens=True), cut_off=not ended)
            if not rollout.done:
                marked = rollout.messages
                marked[turn] = {"role": "assistant", "content": "<the reply>"}
                after = rendered(marked).rpartition("<the reply>")[2]
                told = tokenizer.encode(after, add_special_tokens=False)
                # The template ends the reply too, but the model has done so already.
                told = told[1:] if ended and told[0] in ends else told
                tokens, mask = tokens + told, mask + [0] * len(told)
    if rollout.fault:
        raise RuntimeError(f"{question_id} has no reward, and the policy is not to blame: {rollout.fault}")
    return {"prompt_ids": prompt, "completion_ids": tokens, "env_mask": mask, "reward": rollout.reward}


def rollouts(question_ids, trainer):
    trainer.model.eval()
    played = [loop.run(play(question_id, trainer)) for question_id in question_ids]
    trainer.model.train()
    # TRL needs the log-probabilities only when vLLM has sampled.
    return {key: [one[key] for one in played] for key in played[0]} | {"logprobs": None}


def score(reward, **_):
    return reward


arguments = {"data": "needles", "solver": "rvlm_small", "vlm": "smolvlm2-500m-embedded"} | args.env
gpu = torch.cuda.is_available()
with asyncio.Runner() as loop:
    env = loop.run(docvqa.Env(**arguments).__aenter__())
    try:
        trainer = GRPOTrainer(
            args.model,
            score,
            GRPOConfig(
                args.output,
                max_steps=args.steps,
                num_generations=args.group,
                per_device_train_batch_size=args.group,
                learning_rate=1e-4,
                logging_steps=1,
                bf16=gpu,
                use_cpu=not gpu,
                gradient_checkpointing=gpu,
                save_strategy="no",
                report_to="none",
            ),
            train_dataset=Dataset.from_dict({"prompt": env.question_ids}),
            peft_config=LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", exclude_modules=VISION),
            rollout_func=rollouts,
        )
        # The loss assumes the model's own distribution, so none of the checkpoint's sampling may remain.
        trainer.model.get_base_model().generation_config = GenerationConfig(
            do_sample=True,
            top_k=0,
            max_new_tokens=args.max_tokens,
            eos_token_id=trainer.eos_token_ids,
            pad_token_id=trainer.eos_token_ids[0],
        )
        trainer.train()
        trainer.save_model()
    finally:
        loop.run(env.__aexit__())
