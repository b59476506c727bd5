"""Measures Reprise's and llama.cpp's KL divergence from f32. See docs/reference/benchmarks.md."""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.gpu.driven_engine import DrivenEngine, EngineError
from tests.gpu.hybrid_sequence import HybridSequence
from tools.bench.processes import BUILD, ROOT, build
from tools.bench.rivals.model_files import add_file_options, gguf_of, has_openblas, run_with_llama_cpp
from tools.bench.tables import print_head, print_row

DRIVER = "tests/engine_driver"
TEXTS = {"prose": "docs/guides/*.md", "code": "actors/**/*.cpp"}
#: With these, llama.cpp widens each matrix to f32 for OpenBLAS, and runs none of its quantized kernels.
REFERENCE = {"repack": False, "flash_attention": False, "kv": "f32"}
#: It gives OpenBLAS only products of 32 rows or more, so no batch may end with fewer.
TOKENS_MULTIPLE = 64
LLAMA_CPP_KV = {16: "f16", 8: "q8_0"}

#: A row for each scored position.
Logits = NDArray[np.float32]


@dataclass
class Passage:
    """The start of a text, for one model file. Its last positions are scored."""

    model: Path
    text: str
    context: int
    scored: int
    threads: int

    def from_llama_cpp(self, name: str, setting: dict[str, Any]) -> Any:
        """The tokens and the logits. They are kept with the text, so that later runs can reuse them."""
        folder = self.model.with_suffix(f".{self.text}-{self.context}-{self.scored}")
        text, result, partial = folder / "text", folder / f"{name}.npz", folder / "partial"
        if not text.exists():
            folder.mkdir(exist_ok=True)
            text.write_bytes(b"\n".join(path.read_bytes() for path in sorted(ROOT.glob(TEXTS[self.text]))))
        if not result.exists():
            job = vars(self) | {
                "text": text,
                "output": partial,
                "setting": setting | {"threads": self.threads},
            }
            run_with_llama_cpp(
                "llama_cpp_logits", json.dumps(job, default=str), with_openblas=setting is REFERENCE
            )
            partial.rename(result)
        return np.load(result)

    def from_reprise(self, tokens: list[int], kv_bits: int) -> Logits:
        with tempfile.TemporaryDirectory() as folder:
            engine = DrivenEngine([BUILD / DRIVER], Path(folder) / "logprobs")
            engine.kv_bits = kv_bits
            info = engine.open(self.model, self.threads, self.context)
            sequence, unscored = HybridSequence(info, tokens, itertools.count()), self.context - self.scored
            while sequence.position < unscored:
                engine.step(sequence.next_slice(min(sequence.position + info["step_tokens"], unscored), 0))
            ends = range(unscored + TOKENS_MULTIPLE, self.context + 1, TOKENS_MULTIPLE)
            rows = [engine.step(sequence.next_slice(end, TOKENS_MULTIPLE)) for end in ends]
            engine.close()
        return np.concatenate(rows)


def log_softmax(logits: Logits) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))


def divergences(reference: Logits, logits: Logits) -> NDArray[np.float64]:
    """The KL divergence at each position, in nats."""
    pairs = zip(map(log_softmax, reference), map(log_softmax, logits), strict=True)
    return np.array([np.exp(expected) @ (expected - actual) for expected, actual in pairs])


def compare(title: str, passages: Sequence[Passage], kv_bits: Sequence[int]) -> None:
    references = [passage.from_llama_cpp("reference", REFERENCE) for passage in passages]
    reference = np.concatenate([each["logits"] for each in references])

    def reprise(bits: int) -> list[Logits]:
        pairs = zip(passages, references, strict=True)
        return [passage.from_reprise(each["tokens"].tolist(), bits) for passage, each in pairs]

    def llama_cpp(bits: int) -> list[Logits]:
        kv = LLAMA_CPP_KV[bits]
        return [passage.from_llama_cpp(f"kv-{kv}", {"kv": kv})["logits"] for passage in passages]

    for name, engine in {"Reprise": reprise, "llama.cpp": llama_cpp}.items():
        by_bits = {bits: np.concatenate(engine(bits)) for bits in kv_bits}
        for bits, logits in by_bits.items():
            errors = divergences(reference, logits)
            agreement = np.mean(reference.argmax(axis=1) == logits.argmax(axis=1))
            from_16 = f"{divergences(by_bits[16], logits).mean():.2e}" if bits != 16 and 16 in by_bits else ""
            figures = f"{errors.mean():.2e}", f"{np.quantile(errors, 0.99):.2e}", f"{agreement:.1%}"
            print_row(title, name, bits, *figures, from_16)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_file_options(parser)
    add = parser.add_argument
    add("--texts", nargs="+", choices=TEXTS, default=list(TEXTS))
    add("--context", type=int, default=512, help="the tokens of each text")
    add("--scored", type=int, default=256, help="how many of their last positions count")
    add("--kv-bits", type=int, nargs="+", choices=LLAMA_CPP_KV, default=[16])
    add("--threads", type=int, default=2)
    options = parser.parse_args()
    if not 0 < options.scored <= options.context:
        parser.error("--scored must be from 1 to --context")
    if options.context % TOKENS_MULTIPLE or options.scored % TOKENS_MULTIPLE:
        parser.error(f"--context and --scored must be multiples of {TOKENS_MULTIPLE}")
    if not has_openblas():
        parser.error("the reference needs OpenBLAS: install libopenblas-openmp-dev")
    return options


def main() -> None:
    options = parse_options()
    try:
        if not options.no_build:
            build(DRIVER)
        print_head(
            "File", "Engine", "KV bits", "Mean KL", "p99 KL", "Same top token", "Mean KL from its 16 bits"
        )
        for model, weights in itertools.product(options.model, options.weights):
            path = gguf_of(model, weights, options.models)
            sizes = options.context, options.scored, options.threads
            compare(
                f"{model} {weights}", [Passage(path, text, *sizes) for text in options.texts], options.kv_bits
            )
    except (subprocess.CalledProcessError, EngineError) as failure:
        sys.exit(f"An engine failed: {failure}")


if __name__ == "__main__":
    main()
