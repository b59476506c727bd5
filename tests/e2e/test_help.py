"""What the command says of itself."""

import re
import shlex

import pytest

from tests.e2e.cluster import succeed


def help_of_each(reprise, path=()):
    text = succeed(reprise, *path, "--help")
    yield path, text
    listed = text.partition("SUBCOMMANDS:")[2].partition("EXAMPLES:")[0]
    for name in re.findall(r"^  (\w+)", listed, re.MULTILINE):
        yield from help_of_each(reprise, (*path, name))


def test_every_command_has_examples_whose_options_exist(reprise):
    helps = dict(help_of_each(reprise))
    assert ("sim", "faults") in helps
    for path, text in helps.items():
        examples = [shlex.split(line)[1:] for line in text.partition("EXAMPLES:\n")[2].strip().splitlines()]
        assert examples, path
        for words in examples:
            assert tuple(words[: len(path)]) == path
            options = helps[path or (words[0],)].partition("EXAMPLES:")[0]
            assert [word for word in words if word.startswith("--") and word not in options] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dr", "drain"),
        ("serve --kv-t", "--kv-tokens"),
        ("sim faults --see", "--seeds --seed"),
        ("sim --trace f", ""),
        ("bench --generate fanout --sp", "--speed"),
        ("sim ''", "faults"),
    ],
)
def test_bash_completes_commands_and_options(reprise, typed, offered):
    typing = (
        f"COMP_WORDS=(reprise {typed}); COMP_CWORD={len(typed.split())}; _reprise; echo ${{COMPREPLY[*]}}"
    )
    assert succeed("bash", "-c", succeed(reprise, "completion") + typing).strip() == offered
