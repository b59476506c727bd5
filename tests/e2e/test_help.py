"""`--help`, usage errors and bash completion."""

import re
import shlex

import pytest

from tests.e2e.cluster import run, succeed


def help_of_each(reprise, path=()):
    text = succeed(reprise, *path, "--help")
    yield path, text
    listed = text.partition("SUBCOMMANDS:")[2].partition("EXAMPLES:")[0]
    for name in re.findall(r"^  (\w+)", listed, re.MULTILINE):
        yield from help_of_each(reprise, (*path, name))


def test_every_command_has_examples_that_parse(reprise, tmp_path):
    (tmp_path / "tenants.toml").touch()
    helps = dict(help_of_each(reprise))
    assert ("sim", "faults") in helps
    for path, text in helps.items():
        examples = text.partition("EXAMPLES:\n")[2].strip().splitlines()
        assert examples, path
        for example in examples:
            words = shlex.split(example.partition(" > ")[0])[1:]
            assert tuple(words[: len(path)]) == path
            # A stray option is reported after any other mistake, and keeps the command from running.
            error = run(reprise, *words, "--stray", cwd=tmp_path).stderr
            assert error.startswith('reprise: "--stray" is not an option'), example


def test_version_and_help_without_a_command(reprise):
    assert re.fullmatch(r"reprise \d+\.\d+\.\d+\n", succeed(reprise, "--version"))
    bare = run(reprise)
    assert (bare.returncode, bare.stderr) == (2, succeed(reprise, "--help"))


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("srve", '"srve" is not a command of `reprise`; did you mean "serve"?'),
        ("serve --wrokers=2", '"--wrokers" is not an option of `reprise serve`; did you mean "--workers"?'),
        ("check", "FILE is required; see `reprise check --help`"),
        ("check a b", '"b" is one argument too many for `reprise check`; remove it'),
        ("serve --workers 0", '--workers must be a whole number from 1 to 1024, not "0"'),
        ("sim --workers 1.5", '--workers must be a whole number from 1 to 10000, not "1.5"'),
        ("bench fleet --workers -1", '--workers must be a whole number from 1 to 10000, not "-1"'),
        ("serve --price-input nan", '--price-input must be from 0 to 1000000000000, not "nan"'),
        ("serve --policy sesion", '--policy is "sesion"; did you mean "session"?'),
        ("sim --plugin absent.so", '--plugin is "absent.so", and there is no such file'),
    ],
)
def test_usage_errors_have_one_format(reprise, typed, error):
    result = run(reprise, *typed.split())
    assert (result.returncode, result.stderr) == (2, f"reprise: {error}\n")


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
