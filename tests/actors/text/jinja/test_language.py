"""The Jinja language, against jinja2."""

import itertools
import math
import struct
from random import Random

import pytest

VARIABLES = {
    "people": [
        {"name": "bo", "age": 7, "pet": {"kind": "cat"}},
        {"name": "Al", "age": 30},
        {"name": "al", "age": 7},
    ],
    "schema": {
        "z": 1,
        "items": {"type": "string"},
        "a": [1.0, 2.5e-7, 1e16, None, True, {}, []],
        "é": "\u2028",
    },
    "large": {f"key{number}": number for number in range(40)},
    "huge": 2**64 - 1,
    "word": "né🙂e",
}

EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 2 ** 3 ** 2, -2 ** 2, 2 ** -1, 1 ~ 2 * 3, - - 1, +1, 1_000, 1e3, 1.5E-3, true + true
1 < 2 < 3, 1 < 3 < 2, 'a' not in 'bc', not 1 in [1], 1 == 1.0 == true, [1, 2] < [1, 3], (1,) == [1]
0 or '' or 'x', 1 and 'y' and [], none or missing, 'a' if 0 else 'b' if 0 else 'c', ('a' if 0) is defined
'a' "b" 'c', 'q\'\"\\\n\t\x41\u00e9\U0001F642\101\d', "it's", 'say "a"', "'" '"', '}}', {'a': {'b': 1}}
(), (1,), [1, 2,], {1: 2, 'a': none, 1: 3}, [missing], [[1, [2]], (3, 4)], people.0.name, [[1, 2]].0.1
schema, huge, huge | tojson, large.key39, large['key3'], 'key40' in large, large | length
schema | tojson, schema | tojson(indent=2), schema | tojson(true), schema | tojson(indent=0)
schema | tojson(sort_keys=true, separators=(',', ':')), [[1]] | tojson(indent='\t'), {1: 2, none: 3} | tojson
schema.items is mapping, schema['items'].type, people[0]['items'] is defined, word.title is defined
schema.get('z'), schema.get('y'), schema.get('y', 2), schema.keys() | list, schema.values() | list
schema.items() | list, schema | items | list, missing | items | list, schema.copy(), dict(schema, z=2).z
people | map(attribute='name') | join(', '), people | map(attribute='pet.kind', default='-') | list
people | join('/', attribute='age'), ['a', 'b'] | map('replace', 'a', 'c') | list, none | map('upper') | list
people | selectattr('pet') | list, people | rejectattr('age', 'gt', 7) | list, [0, 1, 2] | select | list
[1, 2, 3] | reject('odd') | list, [1, 2] | select('in', [2]) | first, 'y' if [] | select else 'n'
people | sort(attribute='name'), people | sort(true, attribute='age'), ['b', 'C'] | sort(case_sensitive=true)
people | unique(attribute='name') | list, people | max(attribute='age'), ['B', 'a'] | min, [] | max
people | sum('age'), [[1], [2]] | sum(start=[]), {'b': 1, 'A': 2} | dictsort
large | dictsort(false, 'value', 1)
missing | default('x'), '' | d('x'), '' | default('x', true), none | default('x'), missing | default
'12' | int, ' -1.9 ' | int, 'x' | int(5), '1e3' | float, 'x' | float, -3 | abs, -0.5 | abs
'%s is %d%% %r' % ('a', 5, 'b'), '<%s>' % [1], '%s%s' | format(1, 2)
'{} {x} {{}}'.format(1, x=2), '{1}{0}'.format(1, 2)
('<' + '&' | safe + '"') ~ '', '<a b="c">' | e | string | length, ('<' | safe ~ '>') | length
range(3) | list, range(5, 0, -2) | list, range(2, 2) | list
[1, 2, 1].count(1), [1, 2].index(2), word.index('e')
6 is divisibleby 3, 6 is divisibleby(4), 1 is not even, 0 is sameas false, false is sameas false, 1 is in [1]
2 is ge 2, 2 is lt(2), 'a' is eq 'a', not missing is defined, strftime_now is defined, range is callable
strftime_now('%d %b %Y, %A %H:%M:%S %-d %B'), strftime_now(''), namespace(a=1).a, namespace({'b': 2})['b']
'ßa ΑΣ ΑΣΑ İǆ ﬁn ŉ'.upper(), 'ß ΑΣ. ΑΣΑ Σ İǄ'.lower(), "ßa they're ǆx ﬁn".title()
"o'a b-c (d" | title, 'éB c' | capitalize
""".strip().splitlines()

STATEMENTS = [
    "{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = x + i %}{{ x }}{% endfor %}{{ x }}{{ i }}",
    "{% for i in [1, 2] %}{% if i == 1 %}{% set y = 5 %}{% endif %}[{{ y }}]{% endfor %}",
    "{% if 0 %}a{% elif 0 %}b{% elif 1: %}{% set x = 2 %}{% else %}d{% endif %}{{ x }}",
    "{% set n = namespace(sum=0) %}{% for p in people %}{% set n.sum = n.sum + p.age %}"
    "{% endfor %}{{ n.sum }}",
    "{% for i in 'abc' %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last,"
    " loop.length, loop.previtem, loop.nextitem, loop.cycle(1, 2), loop.depth, loop['index'] }}{% endfor %}",
    "{% for i in 'ab' %}{% set o = loop %}{% for j in 'cd' %}"
    "{{ o.index }}{{ loop.index }}{% endfor %}{% endfor %}",
    "{% for i in range(9) if i is odd %}{{ i }}/{{ loop.length }} {% else %}none{% endfor %}",
    "{% for i in missing %}x{% else %}none{% endfor %}{% for i in [1] %}"
    "{% break %}{% else %}else{% endfor %}",
    "{% for i in range(9) %}{% if i == 1 %}{% continue %}"
    "{% elif i == 4 %}{% break %}{% endif %}{{ i }}{% endfor %}",
    "{% for k, (a, b) in {'x': 'yz'}.items() %}{{ k }}{{ b }}{% endfor %}{% set a, b = 1, 2 %}{{ b }}",
    "{% macro m(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}"
    "{{ m(1) }}{{ m(1, c=3) }}{{ m(b=0) | length }}",
    "{% macro a(n) %}{{ b(n - 1) if n }}{% endmacro %}{% macro b(n) %}"
    "{{ n }}{{ a(n) }}{% endmacro %}{{ a(5) }}",
    "{% macro m() %}[{{ i }}{{ x }}]{% endmacro %}{% set x = 1 %}{% for i in [1] %}{{ m() }}{% endfor %}",
    "{% for i in [1, 2] %}{% macro m() %}{{ i }}{% endmacro %}{% set n = m %}{{ n() }}{% endfor %}",
    "{% set x | trim | upper %} a{% set y = 1 %} {% endset %}"
    "{{ x }}{{ y }}{% filter upper %}b{% endfilter %}",
    "{% generation %}a{% set x = 1 %}{% endgeneration %}{{ x }}",
    "{% set a = 'x' * 20 + 'y' %}{% set b = a + '1' %}{% set c = a + '2' %}{{ a, b, c, b + b, a[:3] + 'z' }}",
    "{% set a = [1] %}{% set b = a + [2] %}{% set c = a + [a] %}{{ a, b, c, b + b, b[:1] + [3], b }}",
    "a {% raw %} {{ x }}\n {% endraw %}\nb {%- raw -%} {% if %} {%- endraw -%} c { {",
]

FAILURES = [
    "{{ missing.name }}",
    "{{ people[9].name }}",
    "{{ people[0].pet.kind.x.y }}",
    "{{ 1 // 0 }}",
    "{{ [1, 2].index(3) }}",
    "{{ 'a'.split('') }}",
    "{{ '%s %s' % 'a' }}",
    "{{ [1][::0] }}",
    "{{ missing | tojson }}",
    "{{ [1] | select | tojson }}",
    "{{ raise_exception('no') }}",
    "{% for a, b in [[1]] %}{% endfor %}",
    "{% set schema.z = 1 %}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, a=2) }}",
]

SAMPLES = [
    "missing",
    "none",
    "true",
    "0",
    "-7",
    "2",
    "2.5",
    "''",
    "'ab'",
    "[]",
    "[1, 'a']",
    "(1,)",
    "{'a': 1}",
]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("source", [f"{{{{ {line} }}}}" for line in EXPRESSIONS] + STATEMENTS)
def test_equals_jinja2(ours, reference, source):
    answer = ours.bare(source, **VARIABLES)
    assert answer.error is None
    assert answer.text == reference(source, **VARIABLES)


@pytest.mark.parametrize("source", FAILURES)
def test_fails_where_jinja2_does(ours, reference, source):
    assert reference(source, **VARIABLES) is None
    assert ours.bare(source, **VARIABLES).at == "render"


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "~", "==", "<", ">=", "in", "and", "or"])
def test_operators_on_every_pair_of_types(ours, reference, operator):
    for left, right in itertools.product(SAMPLES, repeat=2):
        is_dict_lookup = operator == "in" and right.startswith("{")  # Python cannot hash a list
        is_format = operator == "%" and left.startswith("'")
        if not is_dict_lookup and not is_format:
            source = f"{{{{ ({left}) {operator} ({right}) }}}}"
            assert ours.bare(source).text == reference(source), source


@pytest.mark.parametrize(
    "suffix",
    [
        *(
            f" is {name}"
            for name in ["defined", "undefined", "none", "boolean", "integer", "float", "number"]
        ),
        *(
            f" is {name}"
            for name in ["string", "mapping", "sequence", "iterable", "callable", "true", "false"]
        ),
        *(
            f" | {name}"
            for name in ["length", "list", "first", "last", "string", "trim", "tojson", "join", "int"]
        ),
        *[" | float", " | upper", " | reverse | list", ".a", "['a']", "[0]", "[-3]", " and 1"],
    ],
)
def test_filters_and_tests_on_every_type(ours, reference, suffix):
    for sample in SAMPLES:
        source = f"{{{{ ({sample}){suffix} }}}}"
        assert ours.bare(source).text == reference(source), source


def test_white_space_control(ours, reference):
    random = Random(1)

    def piece():
        opening, closing = random.choices(["", "", "-", "+"], k=2)
        return random.choice(
            [
                *[" ", "\t", "\n", "\n", "\r\n", "\r", "\xa0", "a"],
                f"{{%{opening} set x = 1 {closing}%}}",
                f"{{#{opening} note {closing}#}}",
                f"{{{{{opening} 'v' {closing.strip('+')}}}}}",
                f"{{%{opening} raw {closing.strip('+')}%}}\n r\n {{%{closing} endraw {opening}%}}",
            ]
        )

    for _ in range(1500):
        source = "".join(piece() for _ in range(random.randint(0, 9)))
        assert ours.bare(source).text == reference(source), repr(source)


@pytest.mark.parametrize(
    "expressions",
    [
        "[a], a | tojson, a | tojson(ensure_ascii=true), {a: b}, {a: b} | tojson(sort_keys=true)",
        "a | length, a[i], a[i:], a[:i], a[i:j], a[::-1], a[i:j:2], a[j:i:-3]",
        "(a | list)[i:j], a | first, a | last",
        "a | trim, a.lstrip(), a.rstrip(), a.strip(b), a.lstrip(b), a.isspace(), a < b, b in a",
        "a.split(), a.split(none, i), a.rsplit(none, i), a.splitlines(), a.splitlines(true)",
        "a.split(b), a.split(b, i), a.rsplit(b, i), a.partition(b), a.rpartition(b)",
        "a.replace(b, '-'), a.replace(b, a, i), a.count(b), a.find(b), a.rfind(b), a.find(b, i), b.join(a)",
        "a.startswith(b), a.endswith((b, 'a')), a.removeprefix(b), a.removesuffix(b), a * i",
        "a | indent, a | indent(2, true), a | indent('>', blank=true), (a | e) ~ ''",
    ],
)
def test_strings_of_random_unicode(ours, reference, random_text, expressions):
    random = Random(2)
    source = f"{{{{ {expressions} }}}}"
    for _ in range(500):
        text = random_text(random)
        start = random.randint(0, len(text))
        part = random.choice([text[start : start + 2], text[start : start + 1], random_text(random, 2)])
        variables = {"a": text, "b": part, "i": random.randint(-9, 9), "j": random.randint(-9, 9)}
        assert ours.bare(source, **variables).text == reference(source, **variables), variables


def test_case_of_latin_greek_and_cyrillic(ours, reference):
    source = "{% for c in letters %}{{ c.upper() }}{{ c.lower() }}{{ c.capitalize() }} {% endfor %}"
    codes = [
        *range(0x19B),
        *range(0x1C4, 0x250),
        *range(0x370, 0x590),
        *range(0x1E00, 0x1F80),
        *range(0xFB00, 0xFB18),
    ]
    letters = "".join(map(chr, codes))
    assert ours.bare(source, letters=letters).text.split(" ") == reference(source, letters=letters).split(" ")


def test_floats_are_spelt_as_in_python(ours, reference):
    random = Random(3)
    numbers = [struct.unpack("d", random.randbytes(8))[0] for _ in range(2000)]
    numbers += [factor * 10.0**power for power in range(-25, 25) for factor in (1, -1.5, 0.0, -0.0)]
    numbers = [number for number in numbers if math.isfinite(number)]
    source = "{{ numbers }} {{ numbers | tojson }}"
    assert ours.bare(source, numbers=numbers).text.split() == reference(source, numbers=numbers).split()
