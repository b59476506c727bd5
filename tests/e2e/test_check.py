"""`reprise check`: each mistake is named with its file, its line and the fix."""

import pytest

from tests.e2e.cluster import run

GOOD = """\
model = "owner/model"

[nodes.front]
listen = "127.0.0.1:7401"
actors = [
  { type = "gateway", http = "127.0.0.1:8080" },
  { type = "router" },
]

[nodes.a]
listen = "localhost:7402"
actors = [{ type = "worker", device = "cpu", threads = 1, kv_tokens = 16384 }]
"""


LISTED = 'actors = [{ type = "worker", upstream_file = "list" }]'


@pytest.fixture
def check(reprise, tmp_path):
    def check_text(text, encoding="utf-8"):
        (tmp_path / "c.toml").write_bytes(text.encode(encoding))
        return run(reprise, "check", "c.toml", cwd=tmp_path)

    return check_text


@pytest.mark.parametrize(
    "text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n"), GOOD.rstrip()], ids=["plain", "windows", "cut"]
)
def test_a_good_file(check, text):
    result = check(text)
    assert (result.returncode, result.stdout) == (0, "c.toml is valid. Nodes: 2; actors: 3\n")


@pytest.mark.parametrize(
    ("right", "wrong", "line", "fix"),
    [
        ("threads", "thread", 12, 'did you mean "threads"?'),
        ("model =", "modle =", 1, 'did you mean "model"?'),
        ('listen = "localhost', 'lisen = "localhost', 11, 'did you mean "listen"?'),
        ("[nodes.a]", "[node.a]", 10, 'did you mean "nodes"?'),
        ('type = "router"', 'type = "router", colour = 1', 7, "use one of: type, policy"),
        ('"router"', '"ruoter"', 7, 'did you mean "router"?'),
        ('type = "router"', 'type = "router", policy = "best"', 7, "use one of: reprise"),
        ("threads = 1", 'threads = "1"', 12, "write a whole number, with no quotes"),
        ("threads = 1", "threads = 0", 12, "must be from 1 to 1024"),
        ('"cpu"', '"gpu"', 12, 'write "cpu"'),
        ('model = "owner/model"', "", 12, "add model ="),
        (', http = "127.0.0.1:8080"', "", 6, "add http ="),
        ("localhost:7402", "localhost", 11, "port"),
        ("localhost:7402", "127.0.0.1:7401", 11, "on line 4 too"),
        ("localhost:7402", "127.0.0.1:8080", 11, "on line 6 too"),
        ("localhost:7402", "0.0.0.0:7402", 11, "cannot be a wildcard"),
        ("localhost:7402", "192.0.2.1:7402", 4, "the node on line 11 cannot reach it"),
        ("localhost:7402", "localhost:7401", 11, "on line 4 too"),
        ("owner/model", "./absent", 1, "absent"),
        ("owner/model", "not a model!", 1, "names no model"),
        ("[nodes.a]", '[nodes.a]\nsecret_file = "s"', 11, "move it above"),
        ("\n\n[nodes.front]", '\nlog_dir = "~/logs"\n[nodes.front]', 2, "write the whole path"),
        pytest.param("threads = 1", "threads = " + "[" * 20_000, 12, "nested deeper", id="deep"),
        ('"router" },\n]', '"router" },\n', 10, "the [ on line 5 is not closed"),
        ('"router" },', '"router",', 8, "the { on line 7 is not closed"),
        ("owner/model", "C:\\models", 1, "in single quotes"),
        ("threads = 1", "threads = [{t=9\n[[=", 13, "not valid TOML"),
        ("[nodes.a]", '[nodes."a/b"]', 10, "letters, digits"),
        ("[nodes.a]", "[nodes.front]", 10, "not valid TOML"),
        ('"localhost:7402"', "localhost:7402", 11, "an address, a path or a size in quotes"),
        ('type = "router"', 'type = "shard", ram = 2GB', 7, "an address, a path or a size in quotes"),
        ('type = "router"', 'type = "shard", ram = "2048"', 7, "write a number and a unit"),
        ('"cpu"', "\u201ccpu\u201d", 12, "a curly quote or a no-break space"),
        ("model = ", "model =\u00a0", 1, "a curly quote or a no-break space"),
        ("\n\n[nodes.front]", '\nplugins = ["absent.so"]\n[nodes.front]', 2, "absent.so"),
        ("\n\n[nodes.front]", '\nsecret_file = "absent"\n[nodes.front]', 2, "make one with"),
    ],
)
def test_a_mistake(check, right, wrong, line, fix):
    result = check(GOOD.replace(right, wrong))
    assert result.returncode == 1
    assert result.stderr.startswith(f"reprise: c.toml:{line}: ")
    assert fix in result.stderr


def test_a_missing_comma_is_not_blamed_on_quotes(check):
    complaint = check(GOOD.replace("threads = 1,", "threads = 1")).stderr
    assert "not valid TOML" in complaint
    assert "in quotes" not in complaint


def test_a_missing_quote_is_not_blamed_on_brackets(check):
    complaint = check(GOOD.replace('"router"', '"router')).stderr
    assert "c.toml:7: not valid TOML" in complaint
    assert "is not closed" not in complaint


CLOSERS = ['"]"', "']'", r'"\"]"', r"'\', ']'", '"""\n]""""', "''']\n'''''", r'"""\"""]"""', '"", "]"']
DEEP = {
    "one too many": "a = " + "[" * 257 + "]" * 257,
    "closers in comments": "a = " + "[#]\n" * 20_000,
    "commas in keys": '",".' * 60_000 + "a = 1",
    "dotted keys in tables": ("a." * 200 + "a = {\n") * 200 + "}" * 200,
} | {f"closers in {string!r}": "a = " + f"[{string}," * 20_000 for string in CLOSERS}


@pytest.mark.parametrize("kind", DEEP)
def test_nesting_that_would_exhaust_the_stack_is_refused(check, kind):
    assert "nested deeper than 256 levels" in check(DEEP[kind]).stderr


def test_nothing_is_read_past_the_first_fault(check):
    """A parser that went on would take this string to end early, and the brackets to lie outside it."""
    text = 'a = ["""\\q\\"""' + "[" * 20_000 + '"""]\nb = { ? = """}\nc = ' + "[" * 20_000 + '"""}'
    assert "c.toml:1: not valid TOML" in check(text).stderr


def test_comments_and_strings_do_not_nest(check):
    marks = ".[{" * 300
    assert check(f"# {marks}\nlog_dir = 'x{marks}'\n" + GOOD).returncode == 0
    assert "nested deeper" not in check("a = " + "[" * 256 + "]" * 256).stderr


def test_a_node_beyond_loopback_needs_a_secret(check, tmp_path):
    beyond = GOOD.replace("127.0.0.1:7401", "192.0.2.1:7401").replace("localhost", "192.0.2.2")
    assert "add secret_file" in check(beyond).stderr
    (tmp_path / "s").write_text("short\n")
    assert "shorter than 16 bytes" in check('secret_file = "s"\n' + beyond).stderr
    (tmp_path / "s").write_text("sixteen letters or more\n")
    assert check('secret_file = "s"\n' + beyond).returncode == 0


def test_copies_of_a_secret_agree_whichever_editor_saved_them(reprise, tmp_path):
    def link(content):
        (tmp_path / "s").write_bytes(content)
        return run(reprise, "status", "--link", "--secret-file", tmp_path / "s")

    plain = link(b"sixteen letters\nor more\n").stdout
    assert "#key=" in plain
    assert link("sixteen letters\r\nor more \r\n\r\n".encode("utf-8-sig")).stdout == plain
    assert link(bytes(range(255, -1, -5))).stdout not in ("", plain)


def test_files_that_are_not_cluster_files(check, reprise, tmp_path):
    assert "save it as UTF-8" in check(GOOD, "utf-16").stderr
    assert "c.toml:2: the file is not UTF-8" in check("\n# Caf\u00e9\n" + GOOD, "cp1252").stderr
    assert "add nodes =" in check("").stderr
    assert "absent.toml: No such file" in run(reprise, "check", tmp_path / "absent.toml").stderr


def test_a_list_of_upstreams_is_utf8_but_for_its_comments(check, tmp_path):
    def check_list(encoding):
        (tmp_path / "list").write_bytes("# Caf\u00e9\r\nhttp://127.0.0.1:1\r\n".encode(encoding))
        return check(GOOD.partition("actors = [{")[0].partition("\n")[2] + LISTED)

    assert [check_list(encoding).returncode for encoding in ("utf-8-sig", "cp1252")] == [0, 0]
    assert "list:1: the file is not UTF-8" in check_list("utf-16").stderr


def test_a_misspelt_node_name(check, reprise, tmp_path):
    check(GOOD)
    assert 'did you mean "front"?' in run(reprise, "node", tmp_path / "c.toml", "frnot").stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--listen", "0.0.0.0:7400"], "--listen is what other nodes dial"),
        (["--listen", "127.0.0.1"], '--listen: the address "127.0.0.1" has no port'),
        (["--join", "127.0.0.1"], '--join: the address "127.0.0.1" has no port'),
    ],
)
def test_a_wrong_address_for_a_node(check, reprise, tmp_path, flags, complaint):
    check(GOOD)
    assert complaint in run(reprise, "node", tmp_path / "c.toml", "a", *flags).stderr
