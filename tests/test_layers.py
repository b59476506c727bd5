"""The rules of the source tree."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
MAY_INCLUDE = {
    "schema": {"schema"},
    "transport": {"schema", "transport"},
    "gpu": {"schema", "gpu"},
    "actors": {"schema", "transport", "gpu", "actors"},
    "apps": {"schema", "transport", "gpu", "actors", "apps"},
}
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


def component(path):
    """A layer's folder, such as actors/router, with the rooms inside it."""
    parts = Path(path).parts
    return "/".join(parts[:2]) if len(parts) > 2 else parts[0]


def components_used_by_each():
    uses = defaultdict(set)
    for path in SOURCES:
        uses[component(path)] |= {component(header) for header in includes(path) if (ROOT / header).is_file()}
    return {user: used - {user} for user, used in uses.items()}


def test_the_folders_of_actors_and_apps_include_each_other_in_one_direction():
    uses = {
        user: used for user, used in components_used_by_each().items() if re.match("(actors|apps)/", user)
    }
    order = list(graphlib.TopologicalSorter(uses).static_order())  # It raises an error that names a cycle.
    assert order.index("apps/net") < order.index("apps/gateway") < order.index("apps/node")


def test_one_actor_type_knows_another_only_by_its_messages():
    """A folder is an actor type if it has a header of its own name that makes one."""
    types = {
        component(path)
        for path in SOURCES
        if path.parts[0] == "actors" and f"<Actor> make_{path.parent.name}(" in (ROOT / path).read_text()
    }
    assert {"actors/router", "actors/upstream"} < types
    uses = components_used_by_each()
    assert {
        user: used & types for user, used in uses.items() if user.startswith("actors") and used & types
    } == {}


def test_no_folder_is_a_heap():
    folders = [ROOT / name for name in (*MAY_INCLUDE, "tools", "tests", "docs")]
    files = [path for folder in folders for path in folder.rglob("*.*") if "__pycache__" not in path.parts]
    sizes = Counter(str(path.parent.relative_to(ROOT)) for path in files)
    assert {folder: size for folder, size in sizes.items() if size > 42} == {}


def test_caf_stays_in_one_file():
    users = [str(path) for path in SOURCES if any(header.startswith("caf/") for header in includes(path))]
    assert users == ["actors/runtime/scheduler.cpp"]


def test_cudas_headers_stay_in_the_bindings_and_the_kernels():
    """The emulation replaces what these files include, and shares the rest of the engine as it is."""
    users = {
        str(path)
        for path in SOURCES
        if path.parent.name != "kernels" and reachable(path) & {"cuda_runtime.h", "cublas_v2.h"}
    }
    assert users == {"gpu/cuda/blas.cpp", "gpu/cuda/runtime.cpp", "gpu/cuda/status.hpp"}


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


def test_what_the_architecture_calls_a_plain_class_is_one():
    """Such a class takes events and the time, and reaches no actor, message, thread or randomness."""
    page = (ROOT / "docs/internals/architecture.md").read_text()
    table = page.split("| Its plain classes |")[1].split("\n\n")[0]
    names = set(re.findall(r"`(\w+)`", table))
    homes = {name.split("::")[-1]: path for path in SOURCES for name in types_defined_in(path)}
    assert len(names) > 20
    assert names - homes.keys() == set()
    machinery = ("actors/runtime/", "capnp/", "transport/transport.hpp", "thread", "random")
    for name in names:
        files = [path for path in (homes[name], homes[name].with_suffix(".cpp")) if (ROOT / path).is_file()]
        assert [
            header for path in files for header in reachable(path) if header.startswith(machinery)
        ] == [], name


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
