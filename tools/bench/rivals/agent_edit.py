"""Times an agent's edit on Reprise and llama-server, with n-gram drafts. See docs/reference/benchmarks.md."""

import argparse
import difflib
import itertools
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tools.bench.client import Client, read_events
from tools.bench.processes import ROOT, build, free_port, serving
from tools.bench.rivals.model_files import HUGE_PAGES, add_file_options, gguf_of
from tools.bench.rivals.real_engines import Server
from tools.bench.tables import cell, print_head, print_row

SOURCE = ROOT / "gpu/engine_wait.hpp"
OLD_NAME, NEW_NAME = "reprise", "blocking"
MAX_TOKENS = 512


def ngram_flags(kind: str, matched: int, drafted: int) -> str:
    flag = f"--spec-{kind}"
    if kind == "ngram-mod":
        return f"--spec-type {kind} {flag}-n-match {matched} {flag}-n-min 1 {flag}-n-max {drafted}"
    return f"--spec-type {kind} {flag}-size-n {matched} {flag}-size-m {drafted}"


#: A batch holds a draft and one more token, and llama.cpp's repacked kernels take 4 tokens at once.
LLAMA_FLAGS = [
    "--spec-default",
    "--spec-type ngram-cache",
    "--spec-type ngram-simple",
    *(ngram_flags("ngram-simple", *sizes) for sizes in [(3, 7), (4, 15), (8, 15), (8, 31)]),
    *(ngram_flags(kind, 8, 15) for kind in ("ngram-map-k", "ngram-map-k4v", "ngram-mod")),
]

Figures = dict[str, float]


def chat(client: Client, prompt: str, max_tokens: int) -> tuple[str, Figures]:
    body = {
        "messages": [{"role": "system", "content": "You edit code."}, {"role": "user", "content": prompt}],
        "chat_template_kwargs": {"enable_thinking": False},
        "temperature": 0,
        "max_tokens": max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    reply, arrivals_s, start = "", [], time.monotonic()
    with client.call("/v1/chat/completions", body) as response:
        for event in read_events(response, client.timeout_s):
            if text := "".join(choice["delta"].get("content") or "" for choice in event["choices"]):
                reply += text
                arrivals_s.append(time.monotonic() - start)
    request_s, usage = time.monotonic() - start, event["usage"]
    return reply, {
        "rate": (usage["completion_tokens"] - 1) / (request_s - arrivals_s[0]),
        "request_s": request_s,
        "prompt_tokens": usage["prompt_tokens"],
        "output_tokens": usage["completion_tokens"],
    }


def edit(name: str, client: Client) -> Figures:
    """The server must be new, or its cache and its drafts would know the reply."""
    chat(client, "Why is the sky blue?", 8)
    source = SOURCE.read_text()
    task = f"Rename the namespace `{OLD_NAME}` to `{NEW_NAME}`. Reply with the whole edited file."
    reply, figures = chat(client, f"```cpp\n{source}```\n\n{task}", MAX_TOKENS)
    wanted = source.replace(OLD_NAME, NEW_NAME).splitlines()
    matches = difflib.SequenceMatcher(None, wanted, reply.splitlines()).get_matching_blocks()
    figures["right_lines"] = 100 * sum(match.size for match in matches) / len(wanted)
    print(f"{name}: { ({key: round(value, 1) for key, value in figures.items()}) }", file=sys.stderr)
    return figures


def on_reprise(path: Path, options: argparse.Namespace) -> Figures:
    flags = ["--model", path, "--device", "cpu", "--threads", options.threads, *options.reprise_flags.split()]
    with serving(*flags) as (client, _):
        return edit("Reprise", client)


def on_llama_server(path: Path, flags: str, options: argparse.Namespace) -> Figures:
    port = free_port()
    command = [options.llama_server, "--model", path, "--host", "127.0.0.1", "--port", port]
    command += ["--threads", options.threads, "--parallel", 1, "--ctx-size", 2048, *flags.split()]
    with Server(command, port, HUGE_PAGES) as server:
        return edit(f"llama-server {flags}", server.ready().client)


def best_llama_run(path: Path, options: argparse.Namespace) -> tuple[str, Figures]:
    """Tries the given flags, or else each kind of draft, and then the other settings on the best."""
    trials = {flags: on_llama_server(path, flags, options) for flags in options.llama_flags or LLAMA_FLAGS}

    def best() -> str:
        return max(trials, key=lambda flags: trials[flags]["rate"])

    for change in [] if options.llama_flags else ["--flash-attn off", "--load-mode none"]:
        flags = f"{best()} {change}"
        trials[flags] = on_llama_server(path, flags, options)
    return best(), trials[best()]


def print_rows(title: str, ours: Sequence[Figures], theirs: Sequence[Figures], flags: str) -> None:
    def ratio(key: str) -> float:
        return statistics.median(run[key] for run in ours) / statistics.median(run[key] for run in theirs)

    for name, runs in {"Reprise": ours, f"llama-server {flags}": theirs}.items():
        print_row(title, name, *(cell([run[key] for run in runs]) for key in runs[0]))
    print_row(title, "Reprise's lead", f"{ratio('rate'):.2f}x", f"{1 / ratio('request_s'):.2f}x", "", "", "")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_file_options(parser)
    add = parser.add_argument
    add("--llama-server", type=Path, required=True, metavar="PATH", help="one that is built for this CPU")
    add("--llama-flags", action="append", metavar="FLAGS", help="in place of the trials; may be repeated")
    add("--reprise-flags", default="", metavar="FLAGS", help="for reprise serve, which else has its defaults")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    options = parser.parse_args()
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if not options.llama_server.is_file():
        parser.error(f"{options.llama_server} is not a file")
    return options


def main() -> None:
    options = parse_options()
    if not options.no_build:
        build("apps/reprise/reprise")
    print_head("File", "Server", "Output tokens/s", "Request, s", "Prompt", "Output", "Right lines, %")
    for model, weights in itertools.product(options.model, options.weights):
        path = gguf_of(model, weights, options.models)
        flags, first = best_llama_run(path, options)
        ours, theirs = [on_reprise(path, options)], [first]
        for _ in range(options.rounds - 1):
            theirs.append(on_llama_server(path, flags, options))
            ours.append(on_reprise(path, options))
        print_rows(f"{model} {weights}", ours, theirs, flags)


if __name__ == "__main__":
    main()
