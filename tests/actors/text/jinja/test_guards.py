"""What a template may not do: use what is not supported, run without bound, or hide where text came from."""

from random import Random

import pytest


@pytest.mark.parametrize(
    ("source", "expected_error"),
    [
        ("{% include 'other' %}", 'the tag "include" is not supported'),
        ("{% call m() %}{% endcall %}", 'the tag "call" is not supported'),
        ("{{ x | wordwrap }}", 'the filter "wordwrap" is not supported'),
        ("{{ x | map('urlize') }}", 'the filter "urlize" is not supported'),
        ("{{ x is escaped }}", 'the test "escaped" is not supported'),
        ("{{ x | selectattr('a', 'match', 'b') }}", 'the test "match" is not supported'),
        ("{{ x.append(1) }}", 'the method "append" is not supported'),
        ("{{ lipsum() }}", 'the function "lipsum" is not supported'),
        ("{{ x | int(base=16) }}", 'int: the argument "base" is not supported'),
        ("{{ x.startswith('a', 1) }}", '"startswith" is not supported with 2 arguments'),
        ("{{ range(*x) }}", 'the argument prefix "*" is not supported'),
        ("{% for a in b recursive %}{% endfor %}", 'the loop modifier "recursive" is not supported'),
        ("{{ 99999999999999999999 }}", 'the number "99999999999999999999" is not supported'),
        ("{% break %}", '"break" is not directly inside a loop'),
        ("{% endfor %}", 'the tag "endfor" is out of place'),
        ("{% set 1 = 2 %}", "only a variable or a namespace's attribute can be assigned to"),
        ("{{ 1 + }}", 'expected an expression, not "}}"'),
        ("{{ a ? b }}", 'unexpected character "?"'),
        ("{{ 'a }}", "a string is never closed"),
        (r"{{ '\ud800' }}", "a string has a bad escape"),
        ("{# a", "a comment is never closed"),
        ("{% if a %}", 'expected "endif", not the end of the template'),
    ],
)
def test_is_refused_at_load_with_its_line(ours, source, expected_error):
    answer = ours.bare("{# one\ntwo #}\n{% if false %}" + source + "{% endif %}")
    assert (answer.at, answer.error) == ("load", f"line 3: {expected_error}")


def test_a_filter_that_jinja2_lacks_too_fails_only_where_it_runs(ours, reference):
    source = "{% if text is string %}{{ text | from_json(strict=true) }}{% endif %}fine"
    assert ours.bare(source, text=1).text == reference(source, text=1) == "fine"
    answer = ours.bare(source, text="1")
    assert (answer.at, answer.error) == ("render", 'line 1: the filter "from_json" is not supported')
    assert reference(source, text="1") is None
    assert ours.bare("{% if a %}{% endif %}{{ text | from_json }}").at == "load"


@pytest.mark.parametrize(
    "repeated",
    [
        "{{ |(",
        "{{ |[",
        "{{ |not ",
        "{{ |-",
        "{{ a|.b",
        "{{ a| is none",
        "{{ a| if b",
        "{{ |a if b else ",
        "|{% if a %}",
    ],
)
def test_deep_source_is_refused(ours, repeated):
    start, unit = repeated.split("|")
    assert "nests deeper than 64" in ours.bare(start + unit * 20_000 + ("a }}" if start else "")).error


def grown(start, growth, times, then=""):
    loop = f"{{% for _ in range({times}) %}}{{% set n.x = {growth} %}}{{% endfor %}}"
    return f"{{% set n = namespace(x={start}) %}}{loop}{then}"


@pytest.mark.parametrize(
    ("source", "expected_error"),
    [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nests deeper than"),
        (grown("[]", "[n.x]", 9999, "{{ n.x }}"), "nests deeper than"),
        (grown("[]", "[n.x]", 9999, "{{ n.x | tojson }}"), "nests deeper than"),
        (grown("[]", "[n.x]", 9999, "{{ n.x == n.x }}"), "nests deeper than"),
        (grown("[]", "[n.x, n.x]", 60, "{{ n.x == n.x }}"), "steps"),
        (grown("'a'", "n.x + n.x", 99), "MiB"),
        (grown("[1]", "n.x + n.x", 99), "MiB"),
        (grown("2", "n.x * n.x", 99), "outgrows 64 bits"),
        ("{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "steps"),
        ("{% set s = 'a' * 99999 %}{% for a in range(99999) %}{{ s }}{% endfor %}", "MiB"),
        ("{{ [] * 10 ** 18 }}", "steps"),
        ("{{ range(10 ** 9) }}", "a range has more than"),
    ],
)
def test_a_render_is_bounded(ours, source, expected_error):
    answer = ours.bare(source)
    assert answer.at == "render"
    assert expected_error in answer.error


def test_a_macro_cannot_outlive_its_scope(ours):
    escape = "{% for _ in [1] %}{% macro m() %}{% endmacro %}{% set n.m = m %}{% endfor %}"
    answer = ours.bare("{% set n = namespace() %}" + escape + "{% set f = n.m %}{{ f() }}")
    assert answer.error == "line 1: a macro is called outside the block that defines it"


@pytest.mark.parametrize(("start", "growth"), [("''", "n.x + 'ab' ~ a"), ("[]", "n.x + [1, 2, 3]")])
def test_appending_takes_linear_work(ours, start, growth):
    """Copying the whole at each pass would go far past the limits."""
    assert ours.bare(grown(start, growth, 100_000, "{{ n.x | length }}"), a="c").text == "300000"


def test_an_error_gives_the_line_and_the_cause(ours):
    assert ours.bare("a\n{% if 0 %}\n{% elif user.name %}{% endif %}").error == 'line 3: "user" is undefined'
    assert ours.bare("\n{{ 'a' + 1 }}").error == "line 2: cannot add a string and an integer"


def test_damaged_templates_give_an_answer(ours, request):
    source = (request.path.parent / "templates" / "tools.jinja").read_text()
    random = Random(4)
    outcomes = set()
    for _ in range(1500):
        start, other = random.randrange(len(source)), random.randrange(len(source))
        damaged = (
            source[:start]
            + source[other : other + random.randint(0, 6)]
            + source[start + random.randint(0, 6) :]
        )
        damaged = damaged[: random.choice([None, None, other])]
        outcomes.add(ours.bare(damaged, messages=[{"role": "user", "content": "é"}], tools=[{}]).at)
    assert outcomes == {None, "load", "render"}


@pytest.mark.parametrize(
    ("source", "marked"),
    [
        ("<{{ a }}>{{ a }}{{ a }}", "<«x,y»>«x,yx,y»"),
        ("{{ '<' + a + '>' }}{{ '<' ~ a ~ 1 }}", "<«x,y»><«x,y»1"),
        ("{{ (' <' + a + ' ') | trim }}", "<«x,y»"),
        ("{{ ('<' + a + '>').split(',') | join('|') }}", "<«x»|«y»>"),
        ("{{ ('<' + a + '>').partition(',') | join('|') }}", "<«x»|«,»|«y»>"),
        ("{{ a.replace(',', '|') }} {{ '<,>' | replace(',', a) }}", "«x»|«y» <«x,y»>"),
        ("{{ ('<' + a + '>')[:2] }} {{ ('<<' + a)[::-1] }} {{ ('<' + a)[-1] }}", "<«x» «y,x»<< «y»"),
        ("{{ ('a' + a) | upper }} {{ a.join('<>') }} {{ ('<' + a) * 2 }}", "A«X,Y» <«x,y»> <«x,y»<«x,y»"),
        ("{{ '<%s>' % a }} {{ '<{}>'.format(a) }}", "<«x,y»> <«x,y»>"),
        ("{{ lines | indent(1) }} {{ lines | tojson }} {{ [lines] }}", "«é\n» «<» «\"é\\n<\"» [«'é\\n<'»]"),
        ("{{ '<' | safe + lines }}", "<«é\n&lt;»"),
        ("{{ {'k': a, a: 1} | tojson }}", '{"k": «"x,y"», «"x,y"»: 1}'),
        ("{{ object | tojson }} {{ object }}", "«{\"k\": [1, null]}» «{'k': [1, None]}»"),
        ("{% for key in object %}<{{ key }}>{% endfor %}{{ object.k[0] + 1 }}", "<«k»>«2»"),
        ("{% macro m(t) %}<{{ t }}>{% endmacro %}{{ m(m(a)) }}", "<<«x,y»>>"),
        ("{% set t %}<{{ a }}>{% endset %}{{ t[1:] }}", "«x,y»>"),
        ("{{ strftime_now(a) }}", "«x,y»"),
    ],
)
def test_text_from_the_request_stays_marked(ours, source, marked):
    assert ours.bare(source, a="x,y", lines="é\n<", object={"k": [1, None]}).marked() == marked


def test_marks_survive_random_chains_of_operations(ours):
    """The request's letters are Cyrillic and the template's are not, so each shows where it came from."""
    steps = [
        "(# + a)",
        "('<' ~ # ~ b)",
        "#[1:]",
        "#[:-2]",
        "#[::-1]",
        "#.strip('<ж')",
        "(# | upper)",
        "(# * 2)",
    ]
    steps += [
        "#.replace('ж', '>')",
        "#.replace('<', a)",
        "(#.split('д') | join('|'))",
        "b.join(#)",
        "wrap(#)",
    ]
    random, marked_letters = Random(5), 0
    for _ in range(500):
        expression = "a"
        for step in random.choices(steps, k=6):
            expression = step.replace("#", expression)
        source = "{% macro wrap(t) %}<{{ t }}>{% endmacro %}{{ " + expression + " }}"
        parts = ours.bare(source, a="ждя", b="юж").parts()
        assert "".join(parts[::2]).isascii(), source
        assert not any(letter.isascii() for letter in "".join(parts[1::2])), source
        marked_letters += len("".join(parts[1::2]))
    assert marked_letters > 500
