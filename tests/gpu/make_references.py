"""Rewrites references.json from transformers. With PyTorch installed: python -m tests.gpu.make_references"""

import json
import tempfile
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

from tests.gpu.reference_cases import POSITIONS, REFERENCES, TINY_CASES, TINY_TOKENS, write_case

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def logprobs(folder, tokens, dtype):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0, POSITIONS].float().log_softmax(-1)


def reference(folder, tokens):
    """The f32 log-probabilities of 4 likely and 4 other tokens at each position, and bf16's error on them."""
    exact, rounded = (logprobs(folder, tokens, dtype) for dtype in (torch.float32, torch.bfloat16))
    size = exact.shape[1]
    chosen = exact.argsort(descending=True)[:, [0, 1, 2, 3, size // 8, size // 4, size // 2, size - 1]]
    expected = exact.gather(1, chosen)
    return {
        "bf16_rms_error": round((rounded.gather(1, chosen) - expected).square().mean().sqrt().item(), 4),
        "tokens": chosen.tolist(),
        "logprobs": expected.double().round(decimals=4).tolist(),
    }


def main():
    entries = {"made_with": f"transformers {transformers.__version__}, torch {torch.__version__}"}
    with tempfile.TemporaryDirectory() as scratch:
        for name in TINY_CASES:
            entries[name] = reference(write_case(name, Path(scratch) / name), TINY_TOKENS)
    real = Path(snapshot_download(REAL_MODEL, allow_patterns=["*.json", "model.safetensors"]))
    licence = (Path(__file__).parents[2] / "LICENSE").read_text()
    chat = "<|im_start|>user\nExplain this: " + " ".join(licence.split())
    entries["real_tokens"] = transformers.AutoTokenizer.from_pretrained(real).encode(chat)[:600]
    entries["real"] = reference(real, entries["real_tokens"])
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
    REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
