"""Frontmatter is read as the user meant it or refused with a reason, and is never silently misread."""

import pytest

from mdfleet.errors import BadInput
from mdfleet.model import lane, task
from mdfleet.model.task import Task
from mdfleet.model.values import Budget


def read(block):
    return task.parse("t", f"---\n{block}\n---\nText.\n")


@pytest.mark.parametrize(
    ("block", "keys"),
    [
        ("priority:1", {"priority": 1}),
        ("  PRIORITY :\tp1 # soon", {"priority": 1}),
        ("priority：\xa0１\u200b", {"priority": 1}),
        ('"priority": “low”', {"priority": 3}),
        ("title: Fix it\n\tpriority: 1", {"title": "Fix it", "priority": 1}),
        ("title: #12 is broken", {"title": "#12 is broken"}),
        ("title: Fix #12  # soon", {"title": "Fix #12"}),
        ('title: "a" and "b"', {"title": '"a" and "b"'}),
        ("title: 'It''s here'", {"title": "It's here"}),
        ("title: >\n  Two\n  lines", {"title": "Two lines"}),
        ("coder: `codex`\nnotBefore: 22:00", {"agent": "codex", "not_before": "22:00"}),
        ("lane:\n  - api", {"lane": "api"}),
        ("lane: # none yet\nagent: ~\ndepends_on: none\npaths: [ ]", {}),
        ("parent: [[big plan]]", {"parent": "big plan"}),
        ("dir: .\\web\\app\\", {"dir": "web/app"}),
        ("timeout: 1 hour 30 mins", {"timeout": 5400}),
        ("timeout: 1,5h", {"timeout": 5400}),
        ("budget: $1,500", {"budget": Budget(dollars=1500)}),
        ("budget: $0,500", {"budget": Budget(dollars=0.5)}),
        ("budget: 2,50 USD", {"budget": Budget(dollars=2.5)}),
        ("budget: 1.5M tokens", {"budget": Budget(tokens=1.5e6)}),
        ("labels: #bug #ui  # why", {"labels": ("bug", "ui")}),
        ("labels: [#bug, #ui]", {"labels": ("bug", "ui")}),
        ('labels:\n  - #bug\n  #- old\n  - "#ui"', {"labels": ("bug", "#ui")}),
    ],
)
def test_a_value_is_read_however_it_is_spelled(block, keys):
    assert read(block) == Task(**{"id": "t", "title": "t", **keys})


@pytest.mark.parametrize(
    "typed",
    [
        " a, b",
        " a; b.md,",
        ' "a, b"',
        " [“a”, ‘b’]  # it's first",
        " `a`, `b`",
        " [a,\n  b]",
        " [\na,\nb\n]",
        " [[a]], [[b|the second]]",
        " [[a]] [[b#Plan]]",
        " [[[a]], [[b]]]",
        ' ["[[a]]", "[[todo/b]]"]',
        " [A](a.md), [B](../done/b.md)",
        "\n- a\n- b",
        "\n\t* a # first\n\n\t# - c\n\t* 'b'",
        "\n  -a\n  -b",
        "\n  1. a\n  2. b",
        "\n  - [x] a\n  - [ ] b",
        "\n  a\n  b",
    ],
)
def test_a_list_is_read_in_any_form(typed):
    assert read(f"Depends on:{typed}\npriority: 1") == Task("t", "t", priority=1, depends_on=("a", "b"))


@pytest.mark.parametrize(
    ("typed", "paths"),
    [
        ("[app/[id]/page.ts, b]", ("app/[id]/page.ts", "b")),
        ("[ab]*.py", ("[ab]*.py",)),
        ("src/{a,{b,c}}/**, /docs/", ("src/{a,{b,c}}/**", "docs")),
        (r'"src\api\*.py"', ("src/api/*.py",)),
        ("docs/My Notes/**", ("docs/My Notes/**",)),
        ('"Node.js docs/**"', ("Node.js docs/**",)),
    ],
)
def test_a_glob_keeps_its_brackets_braces_and_spaces(typed, paths):
    assert read(f"paths: {typed}").paths == paths
    assert lane.parse("api", f"---\nowns: {typed}\n---\nAdvice.").owns == paths


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        (' grep "a # b" x # it\'s quick', 'grep "a # b" x'),
        (' "./my check" --all', '"./my check" --all'),
        (""" "grep '\\bword\\b' x" """, r"grep '\bword\b' x"),
        (" pytest -k “not slow”", 'pytest -k "not slow"'),
        (" `make test`", "make test"),
        (" [ -f x ]", "[ -f x ]"),
        (" [ -f x ] && [ -f y ]", "[ -f x ] && [ -f y ]"),
        (" pytest \\\n  -q", "pytest -q"),
        (" [pytest, ruff check]", "(pytest) && (ruff check)"),
        ("\n  - pytest\n    -q\n  - a || b", "(pytest -q) && (a || b)"),
        ("\n  - |\n    a\n    b # why\n  - c", "(a\nb # why\n) && (c)"),
        (" |\n  cat <<E\n  ---\n  E", "cat <<E\n---\nE"),
    ],
)
def test_a_check_reaches_the_shell_as_typed(typed, command):
    assert read(f"check:{typed}").check == command


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("depends_on: #12", "line 2: depends_on: .*Take the # away"),
        ("depends_on: [a, b", "bracket that is not closed"),
        ('depends_on: [a, "b]', "quote that is not closed"),
        ("depends_on:\n  - a\n  priority: 1", "“priority: 1” .* left margin"),
        ("lane: [api, db]", "one value, not 2"),
        ("paths: src/a/** src/b/**", "Put commas between"),
        ("paths: ../other", "from the repository's root"),
        ("paths: C:\\code\\shop", "from the repository's root"),
        ("budget: 2", r"dollars like \$2, or tokens"),
        ("budget: 500.000 tokens", "thousands or a fraction"),
        ("budget: $0", "more than zero"),
        ("timeout: 1:30", "like 90s"),
        ("not_before: 01/02/2027", "day first or month first"),
        ("not_before: 2027-01-31 10.30", "with a time like"),
        ("not_before: 2027-01-31 +02:00", "with a time like"),
        ("not_before: 2027-02-30", "Use a date"),
        ("agent: a\ncoder: b", "line 3: agent is given twice, also on line 2"),
        ("priority = 1", "line 2: .* not `key: value`"),
        ("priority 1", "line 2: .* not `key: value`"),
        ("a: &x [1]\nb: [*x, *x]", "line 3: YAML aliases"),
    ],
)
def test_an_ambiguous_or_invalid_value_is_refused(block, message):
    with pytest.raises(BadInput, match=message):
        read(block)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("priority: 1\nlane: api\n---\nText.", "no opening ---"),
        ("depends_on: [a, b]\n\nText.", "no opening ---"),
        ("# Title\n\n---\npriority: 1\n---\nText.", "text above the frontmatter"),
        ("```markdown\n---\npriority: 1\n---\nText.\n```", "text above the frontmatter"),
        ("---\npriority: 1\n\n## Question\n\n```\n---\n```", "no closing ---"),
        ("+++\npriority = 1\n+++", "TOML frontmatter"),
    ],
)
def test_keys_outside_proper_frontmatter_are_not_ignored(text, message):
    with pytest.raises(BadInput, match=f"line 1: .*{message}"):
        task.parse("t", text)


@pytest.mark.parametrize(
    "text",
    [
        "Plan: tidy up\n---\nText.",
        "check: that the login page works",
        "Text.\n\n---\nMore text.\n---\n",
        "---\n" + "A long story.\n" * 6000 + "---\n",
    ],
    ids=["heading", "sentence", "rules", "long"],
)
def test_prose_is_not_taken_for_frontmatter(text):
    assert task.parse("t", text) == Task("t", "t")


def test_a_note_keeps_its_own_keys():
    own = """aliases author category clan created cssclasses date description draft due id lang layout line link metrics
    mode module name owner page parent_id part patch plain planned play present project publish related report reviewed
    reviewers effort prove rope slug source status subtitle tags time title_en type updated url widget"""
    block = "".join(f"{key}: x\n" for key in own.split())
    block += 'meta:\n  priority: 0\n  up: "[[Home]]"\nnotes: |\n  lane: api\nkind: [bug, ui]\npriority: 1'
    assert read(block) == Task("t", "t", priority=1)


@pytest.mark.parametrize(
    ("typed", "meant"),
    {
        "prioirty": "priority",
        "priorty": "priority",
        "depend_on": "depends_on",
        "lnae": "lane",
        "lanes": "lane",
        "chek": "check",
        "modell": "model",
        "titel": "title",
        "budjet": "budget",
        "timout": "timeout",
        "attempt": "attempts",
        "lables": "labels",
    }.items(),
)
def test_a_misspelled_key_is_named(typed, meant):
    with pytest.raises(BadInput, match=f"unknown key {typed}. Did you mean {meant}"):
        read(f"{typed}: 1")
