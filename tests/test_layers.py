"""The rules of the source tree."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_INCLUDE = {
    "schema": {"schema"},
    "transport": {"schema", "transport"},
    "gpu": {"schema", "gpu"},
    "actors": {"schema", "transport", "gpu", "actors"},
    "apps": {"schema", "transport", "gpu", "actors", "apps"},
}
ACTOR_TYPES = {"session", "router", "worker", "upstream", "shard", "scaler"}
SOURCES = sorted(
    path.relative_to(ROOT)
    for layer in MAY_INCLUDE
    for path in (ROOT / layer).rglob("*")
    if path.suffix in {".cpp", ".hpp", ".cu", ".cuh"}
)


def includes(path):
    return re.findall(r'^\s*#\s*include [<"](.+)[>"]', (ROOT / path).read_text(), re.MULTILINE)


def reachable(path):
    """All that a file includes, through our own headers too."""
    found, pending = set(), includes(path)
    while pending:
        header = pending.pop()
        if header not in found and (ROOT / header).is_file():
            pending += includes(header)
        found.add(header)
    return found


def test_includes_point_one_way():
    assert len(SOURCES) > 50
    wrong = [
        (path, header)
        for path in SOURCES
        for header in includes(path)
        if header.split("/")[0] in {*MAY_INCLUDE, "tests"} - MAY_INCLUDE[path.parts[0]]
    ]
    assert wrong == []


def test_one_actor_type_knows_another_only_by_its_messages():
    wrong = [
        (path, header)
        for path in SOURCES
        if path.parts[0] == "actors"
        for header in includes(path)
        if header.startswith("actors/") and header.split("/")[1] in ACTOR_TYPES - {path.parts[1]}
    ]
    assert wrong == []


def test_caf_stays_in_one_file():
    users = [str(path) for path in SOURCES if any(header.startswith("caf/") for header in includes(path))]
    assert users == ["actors/runtime/scheduler.cpp", "apps/bench/links/caf_peer.cpp"]  # and in a rival


def test_cudas_headers_stay_in_the_bindings_and_the_kernels():
    """The emulation replaces what these files include, and shares the rest of the engine as it is."""
    users = {
        str(path)
        for path in SOURCES
        if path.parent.name != "kernels" and reachable(path) & {"cuda_runtime.h", "cublas_v2.h"}
    }
    assert users == {"gpu/cuda/blas.cpp", "gpu/cuda/runtime.cpp", "gpu/cuda/status.hpp"}


@pytest.mark.parametrize(
    "policy",
    [
        "actors/worker/batch",
        "actors/router/dispatcher",
        "actors/worker/fetch_plan",
        "actors/worker/grammar/guide",
        "actors/shard/block_store",
        "actors/router/least_cost",
        "actors/session/open_call",
        "actors/session/inquiry",
        "actors/session/forwarded_call",
        "actors/upstream/docket",
        "actors/client/kinship",
        "actors/scaler/scale_plan",
        "apps/gateway/traffic_shape",
        "apps/gateway/ledger",
        "actors/tenants/tenant_reloader",
        "apps/gateway/hints",
        "apps/gateway/identity",
        "apps/gateway/session_directory",
        "gpu/cuda/attention_plan",
    ],
)
def test_a_policy_is_a_plain_class(policy):
    machinery = ("actors/runtime/", "capnp/", "transport/", "thread", "random")
    assert [header for header in reachable(f"{policy}.cpp") if header.startswith(machinery)] == []


def types_defined_in(path):
    """The full names of a file's types, but for those that are nested or private to it."""
    namespaces = []
    for line in (ROOT / path).read_text().splitlines():
        if opened := re.fullmatch(r"namespace ([\w:]*) ?\{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif all(namespaces) and (
            defined := re.match(r"(?:class|struct|enum class|enum|union) (\w+)(?: final)? .*\{", line)
        ):
            yield "::".join([*namespaces, defined[1]])


def test_no_two_types_have_one_name():
    """The linker would keep the inline functions of only one of them, and say nothing."""
    tests = [
        path.relative_to(ROOT) for path in (ROOT / "tests").rglob("*pp") if "emulation" not in path.parts
    ]
    homes = defaultdict(set)
    for path in SOURCES + tests:
        for name in types_defined_in(path):
            homes[name].add(str(path))
    assert len(homes) > 500
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
