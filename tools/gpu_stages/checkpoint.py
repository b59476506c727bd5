"""A random Llama whose answers depend on all of its context.

With the usual random weights, attention over a long context is an average that comes to nearly nothing, and a
server could lose its KV and still give the right answer. Here each head picks out a few positions. Each layer
adds only a little to the residual stream, or that would blow rounding errors up.
"""

import json
import random
import re
import shutil
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from .sizes import Shape

#: Llama 3.1's settings other than its shape.
SETTINGS = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_act": "silu",
    "max_position_embeddings": 131_072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500_000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "tie_word_embeddings": False,
}


class Words:
    """The tokenizer's whole words. The model generates only these, so a reply's text gives its tokens."""

    def __init__(self, folder: Path) -> None:
        vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        self.token_of: dict[str, int] = {
            " " + spelling[1:]: token
            for spelling, token in vocabulary.items()
            if re.fullmatch("Ġ[a-z]+", spelling)
        }
        self._random = random.Random(1)

    def draw(self, count: int) -> list[int]:
        return self._random.choices(list(self.token_of.values()), k=count)


def write_checkpoint(folder: Path, shape: Shape, tokenizer: Path, device: str) -> None:
    import torch
    import transformers
    from safetensors.torch import save_file

    shutil.copytree(tokenizer, folder, dirs_exist_ok=True)
    (folder / "config.json").write_text(json.dumps(SETTINGS | asdict(shape)))
    with torch.device("meta"):
        outline = transformers.LlamaForCausalLM(transformers.AutoConfig.from_pretrained(folder))
    # The standard deviation of each product's outputs, where that of its inputs is 1.
    layer_share = shape.num_hidden_layers**-0.5
    gains = {
        "embed_tokens": shape.hidden_size**0.5,
        "q_proj": 4,
        "o_proj": 0.5 * layer_share,
        "down_proj": layer_share,
        "lm_head": 0.5,
    }
    torch.manual_seed(1)

    def draw(name: str, size: torch.Size) -> torch.Tensor:
        values = torch.empty(size, device=device)
        if len(size) == 1:
            values.uniform_(0.8, 1.2)
        else:
            values.normal_(0, gains.get(name.split(".")[-2], 1) / size[1] ** 0.5)
        if name == "lm_head.weight":
            values[list(Words(tokenizer).token_of.values())] *= 4
        return values.bfloat16().cpu()

    shards: dict[str, dict[str, torch.Size]] = defaultdict(dict)
    for name, parameter in outline.named_parameters():
        shards[".".join(name.split(".")[:3]) + ".safetensors"][name] = parameter.shape
    for file, sizes in shards.items():
        save_file({name: draw(name, size) for name, size in sizes.items()}, folder / file, {"format": "pt"})
    weight_map = {name: file for file, sizes in shards.items() for name in sizes}
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": weight_map})
    )
