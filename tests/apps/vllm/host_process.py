"""Joins the cluster of the file in its argument from a fresh process, and checks what that did to it."""

import ctypes
import os
import re
import resource
import signal
import sys
import time
from pathlib import Path

from apps.vllm.reprise_vllm.client import Client, Pages, Region
from apps.vllm.reprise_vllm.errors import RepriseError


def signals(task, kind):
    mask = int(re.search(rf"{kind}:\s*(\w+)", (task / "status").read_text())[1], 16)
    return {number for number in range(1, 32) if mask >> (number - 1) & 1}


def state():
    libc, main = ctypes.CDLL("libc.so.6"), Path("/proc/thread-self")
    return (
        [signals(main, kind) for kind in ("SigCgt", "SigIgn", "SigBlk")],
        [ctypes.string_at(function, 16) for function in (libc.mmap, libc.munmap, libc.madvise)],
        resource.getrlimit(resource.RLIMIT_NOFILE),
        dict(os.environ),
    )


resource.setrlimit(resource.RLIMIT_NOFILE, (512, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
before = state()
memory = ctypes.create_string_buffer(16)
client = Client(sys.argv[1], "guest")
client.attach(1, Pages([Region(ctypes.addressof(memory), 0, 0, 0, 0, 1, 1, 16)], 1, 1), 1)
while client.shards() < 2:
    time.sleep(0.01)
assert state() == before, (before, state())

threads = [task for task in Path("/proc/self/task").iterdir() if task.name != str(os.getpid())]
assert threads
for thread in threads:
    assert {signal.SIGINT, signal.SIGTERM} <= signals(thread, "SigBlk"), (thread / "comm").read_text()

if (child := os.fork()) == 0:
    try:
        client.shards()
    except RepriseError:
        client.close()
        os._exit(0)
    os._exit(1)
assert os.waitpid(child, 0)[1] == 0
assert client.poll() == {}
# It ends with the client open, as a program may.
print("unharmed")
