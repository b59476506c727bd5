"""The Python end of engine_driver.cpp."""

import itertools
import json
import subprocess

import numpy as np

from tests.gpu.hybrid_sequence import HybridSequence, blocks_for

STEP_TOKENS = 256
ONLY_FULL_PAGES = {
    "first_block": 0,
    "window": [],
    "input": [],
    "output": [],
    "snapshot": [],
    "snapshot_position": 0,
}


class EngineError(Exception):
    pass


def make_slice(tokens, begin, end, pages, samples=1):
    return {
        "position": begin,
        "tokens": tokens[begin:end],
        "pages": pages[: blocks_for(end)],
        "samples": samples,
    }


class DrivenEngine:
    def __init__(self, command, scratch_file, instruction_set=""):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.file = scratch_file
        self.instruction_set = instruction_set
        self.kv_bits = 16
        self.info = {}

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def call(self, verb, path=None, **fields):
        print(
            json.dumps({"verb": verb, "path": str(path or self.file), **fields}),
            file=self.process.stdin,
            flush=True,
        )
        reply = json.loads(self.process.stdout.readline())
        if "error" in reply:
            raise EngineError(reply["error"])
        return reply

    def open(self, folder, threads=1, kv_tokens=4096):
        """Replaces the engine by a new one."""
        self.info = self.call(
            "open",
            folder,
            instruction_set=self.instruction_set,
            threads=threads,
            kv_tokens=kv_tokens,
            kv_bits=self.kv_bits,
        )
        return self.info

    def read_tensor(self, model, name, shape):
        """A tensor's values as the engine reads them, by its name in transformers."""
        self.call("read_tensor", model=str(model), name=name, shape=list(shape))
        return np.fromfile(self.file, np.float32).reshape(shape)

    def step(self, *slices):
        """A row of log-probabilities for each sample."""
        self.call("step", slices=[ONLY_FULL_PAGES | fields for fields in slices])
        return np.fromfile(self.file, np.float32).reshape(-1, self.info["vocabulary_size"])

    def logprobs_at(self, tokens, positions):
        sequence = HybridSequence(self.info, tokens, itertools.count())
        ends = sorted(
            {*range(STEP_TOKENS, len(tokens), STEP_TOKENS), *(position + 1 for position in positions)}
        )
        return np.concatenate(
            [self.step(sequence.next_slice(end, int(end - 1 in positions))) for end in ends]
        )

    def read_pages(self, pages):
        self.call("read_pages", pages=pages)
        return self.file.read_bytes()

    def write_pages(self, pages, data):
        self.file.write_bytes(data)
        self.call("write_pages", pages=pages)
