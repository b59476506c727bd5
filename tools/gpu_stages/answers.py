"""The server's log-probabilities against transformers' on the same device.

One conversation grows as an agent's does, so each call reuses the one before, and one pass of transformers
over the whole gives every answer. The reference is transformers in f16, which has three bits more than bf16
and can still use flash attention. The server may be 1.5 times as far from it as transformers in bf16 is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.bench.client import BLOCK_TOKENS

from .agreement import TOP_TOKENS, rms
from .checkpoint import Words
from .harness import AS_AGENT, Harness

REPLY_TOKENS = 8
ALLOWANCE = 1.5


@dataclass
class Answer:
    prompt_tokens: int
    #: For each token of the reply, the likeliest ones' log-probabilities.
    top: list[dict[int, float]]

    def differences(
        self, left: Sequence[Sequence[float]], right: Sequence[Sequence[float]] | None = None
    ) -> list[float]:
        """`left` minus `right`, or else minus this answer. Both have full logprobs at each position."""
        return [
            left[nth][token] - (logprob if right is None else right[nth][token])
            for nth, top in enumerate(self.top)
            for token, logprob in top.items()
        ]


class ReferenceModel:
    """The checkpoint as transformers runs it."""

    def __init__(self, folder: Path, device: str) -> None:
        import torch
        import transformers

        self._device = device
        self._model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(
            device
        )

    def use_f16(self) -> None:
        # Not `half()`, which would round rope's frequencies too.
        for parameter in self._model.parameters():
            parameter.data = parameter.data.half()

    def logprobs(self, tokens: Sequence[int], prompt_lengths: Sequence[int]) -> list[list[list[float]]]:
        """The full logprobs at each position of the reply to each of these prompts."""
        import torch

        positions = [length - 1 + nth for length in prompt_lengths for nth in range(REPLY_TOKENS)]
        with torch.inference_mode():
            kept = torch.tensor(positions, device=self._device)
            logits = self._model(
                torch.tensor([tokens], device=self._device), use_cache=False, logits_to_keep=kept
            ).logits
            return [reply.tolist() for reply in logits[0].float().log_softmax(-1).split(REPLY_TOKENS)]


def run_conversation(harness: Harness) -> tuple[list[int], list[Answer]]:
    """If the server fails on the way, the answers so far are still worth comparing."""
    words = Words(harness.model())
    tokens: list[int] = []
    answers = []
    with harness.attempt("serving"), harness.serve() as gateway:
        for depth in harness.sizes.depths:
            prompt = tokens + words.draw(depth - len(tokens))
            reply = gateway.complete(prompt, REPLY_TOKENS, AS_AGENT, TOP_TOKENS)
            print(f"{depth} tokens: TTFT {reply.ttft_s:.2f} s, cached {reply.cached}", flush=True)
            tokens = prompt + [words.token_of[text] for text, _ in reply.tokens]
            likeliest = [{words.token_of[text]: top[text] for text in top} for top in reply.top]
            answers.append(Answer(depth, likeliest))
        (pages,) = gateway.metrics().series("worker_held_pages").values()
        filled_bytes = pages * BLOCK_TOKENS * harness.sizes.shape.kv_bytes_per_token
        figures = f"{filled_bytes / 2**30:.3g} GiB of the pool filled"
        harness.check_that("serving", filled_bytes > harness.sizes.min_pool_bytes, figures)
    return tokens, answers


def run(harness: Harness) -> None:
    tokens, answers = run_conversation(harness)
    if not answers:
        return
    depths = [answer.prompt_tokens for answer in answers]
    reference = ReferenceModel(harness.model(), harness.device)
    in_bf16 = reference.logprobs(tokens, depths)
    reference.use_f16()
    in_f16 = reference.logprobs(tokens, depths)
    limit = 0.0
    for answer, rounded, expected in zip(answers, in_bf16, in_f16, strict=True):
        error, bf16_error = rms(answer.differences(expected)), rms(answer.differences(rounded, expected))
        limit = ALLOWANCE * bf16_error
        figures = f"error {error:.3f}; transformers in bf16 {bf16_error:.3f}"
        harness.check_that(f"answers after {answer.prompt_tokens:,} tokens", error <= limit, figures)

    last = answers[-1]
    lost = last.prompt_tokens // 2
    (truncated,) = reference.logprobs(tokens[lost:], [last.prompt_tokens - lost])
    error = rms(last.differences(truncated, in_f16[-1]))
    harness.check_that(
        "lost KV would show",
        error > 2 * limit,
        f"error {error:.3f} without the first half; the limit is {limit:.3f}",
    )
