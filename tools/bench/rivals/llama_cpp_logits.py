"""llama.cpp's side of divergence.py. Its argument is a job in JSON, and it saves a numpy file."""

import json
import sys
from pathlib import Path

import numpy as np

from .llama_cpp_context import Context, Model, Row


def main() -> None:
    job = json.loads(sys.argv[1])
    model = Model(Path(job["model"]), job["setting"])
    length, scored = job["context"], job["scored"]
    tokens = model.tokenize(Path(job["text"]).read_bytes())[:length]
    if len(tokens) < length:
        sys.exit(f"The text has only {len(tokens)} tokens")
    context = Context(model, job["setting"], length)
    context.run([Row(token, at, has_logits=at >= length - scored) for at, token in enumerate(tokens)])
    logits = np.frombuffer(context.logits(scored), np.float32).reshape(scored, -1)
    with Path(job["output"]).open("wb") as file:
        np.savez(file, tokens=tokens, logits=logits)


if __name__ == "__main__":
    main()
