"""Tensor-parallel decoding of GPT-2: each rank holds its share of the heads, the hidden units and the vocabulary.

torchrun --standalone --nproc-per-node 2 examples/gpt2.py "The capital of France"
"""

import argparse
import time
from typing import Any

import torch
import torch.distributed as dist
from transformers import AutoTokenizer, GPT2LMHeadModel

MODEL = "openai-community/gpt2"


def share(length: int, group: Any) -> Any:
    return torch.arange(length).tensor_split(group.size())[group.rank()]


def split_pair(first: Any, columns: Any, second: Any, rows: Any, group: Any) -> None:
    """The first layer keeps some of its outputs, and the second the matching inputs. The ranks' results add up."""
    first.weight.data, first.bias.data, first.nf = first.weight[:, columns], first.bias[columns], len(columns)
    second.weight.data = second.weight[rows]
    if group.rank() != 0:
        second.bias.zero_()
    second.register_forward_hook(lambda _layer, _inputs, output: dist.all_reduce(output, group=group))


def split_vocabulary(head: Any, group: Any) -> None:
    """The last rank's share is padded, since Gloo gathers only equal ones."""
    words = len(head.weight)
    padded = torch.nn.functional.pad(head.weight, (0, 0, 0, -words % group.size()))
    head.weight = torch.nn.Parameter(padded[share(len(padded), group)])

    def gather(_layer: Any, _inputs: Any, own: Any) -> Any:
        shares = [torch.zeros_like(own) for _ in range(group.size())]
        dist.all_gather(shares, own, group=group)
        return torch.cat(shares, dim=-1)[..., :words]

    head.register_forward_hook(gather)


def split_model(model: Any, group: Any) -> None:
    width, heads = model.config.n_embd, model.config.n_head
    features = torch.arange(width).view(heads, -1)[share(heads, group)].flatten()
    query_key_value = torch.cat([features + part * width for part in range(3)])
    with torch.no_grad():
        for block in model.transformer.h:
            split_pair(block.attn.c_attn, query_key_value, block.attn.c_proj, features, group)
            block.attn.split_size = len(features)
            units = share(block.mlp.c_fc.nf, group)
            split_pair(block.mlp.c_fc, units, block.mlp.c_proj, units, group)
        split_vocabulary(model.lm_head, group)


def decode(model: Any, prompt: list[int], count: int) -> list[int]:
    """The likeliest next token, `count` times."""
    inputs = torch.tensor([prompt])
    settings = {"do_sample": False, "min_new_tokens": count, "max_new_tokens": count, "pad_token_id": 0}
    with torch.inference_mode():
        tokens: list[int] = model.generate(inputs, attention_mask=torch.ones_like(inputs), **settings)[0].tolist()
    return tokens[len(prompt) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--backend", default="tutti")
    parser.add_argument("--model", default=MODEL, help="a GPT-2 of any size, by its name or its folder")
    parser.add_argument("--check", action="store_true", help="compare with one process's tokens")
    options = parser.parse_args()

    dist.init_process_group(options.backend)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = GPT2LMHeadModel.from_pretrained(options.model)
    prompt = tokenizer.encode(options.prompt) or [tokenizer.bos_token_id]
    alone = decode(model, prompt, options.tokens) if options.check and dist.get_rank() == 0 else None

    split_model(model, dist.group.WORLD)
    dist.barrier()
    started = time.perf_counter()
    tokens = decode(model, prompt, options.tokens)
    rate = options.tokens / (time.perf_counter() - started)
    if dist.get_rank() == 0:
        print(tokenizer.decode(prompt + tokens))
        print(f"{rate:.1f} tokens a second on {dist.get_world_size()} ranks with {options.backend}")
    dist.destroy_process_group()
    if alone is not None:
        if tokens != alone:
            raise SystemExit(f"One process says: {tokenizer.decode(prompt + alone)}")
        print("One process gives the same tokens")


if __name__ == "__main__":
    main()
