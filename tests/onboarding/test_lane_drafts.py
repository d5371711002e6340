"""Drafting lanes from a layout and its history."""

import pytest

from mdfleet.onboarding.lane_drafts import suggest

LAYOUTS = {
    "a package with mirrored tests": (
        "shop/__init__.py shop/api/{a,b}.py shop/db/{a,b}.py tests/unit/api/t.py tests/db_tests/t.py"
        " docs/guide/a.md .github/workflows/ci.yml",
        {"api": "shop/api tests/unit/api", "db": "shop/db tests/db_tests", "docs": "docs"},
        [],
    ),
    "a flat package with flat tests": (
        "src/tool/{a,b,c,d}.py src/tool/json/a.py tests/test_{a,b}.py tests/templates/a.html",
        {"tool": "src/tool"},
        ["tests/**"],
    ),
    "a monorepo": (
        "packages/{ui,core}/package.json packages/{ui,core}/src/{a,b}.ts packages/{ui,core}/test/a.ts",
        {"core": "packages/core", "ui": "packages/ui"},
        [],
    ),
    "maven": (
        "pom.xml src/main/java/com/acme/{orders,users}/A.java src/test/java/com/acme/{orders,users}/T.java",
        {name: f"src/main/java/com/acme/{name} src/test/java/com/acme/{name}" for name in ("orders", "users")},
        [],
    ),
    "go, with one name twice and a vendor folder": (
        "go.mod cmd/auth/main.go internal/{auth,latest}/a.go vendor/{a,b,c,d}/x.go",
        {"auth": "cmd/auth", "internal-auth": "internal/auth", "latest": "internal/latest", "vendor": "vendor"},
        [],
    ),
    "translations": (
        "site/{a,b}.py site/web/{a,b,c}.py site/locale/{de,fr,es,it,pt}/x.po",
        {"locale": "site/locale", "web": "site/web"},
        [],
    ),
}


def expand(text):
    """The words, with {a,b} expanded as a shell would."""
    for word in text.split():
        head, brace, rest = word.partition("{")
        choices, _, tail = rest.partition("}")
        yield from expand(" ".join(head + choice + tail for choice in choices.split(","))) if brace else [word]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_drafts_follow_the_parts_of_common_layouts(layout):
    paths, lanes, shared = LAYOUTS[layout]
    drafts, found = suggest(list(expand(paths)), [])

    assert {draft.name: " ".join(draft.owns).replace("/**", "") for draft in drafts} == lanes
    assert found == shared


def test_a_chain_of_folders_that_change_in_pairs_does_not_become_one_lane():
    paths = [f"part{number}/code" for number in range(10)]
    commits = [set(paths[start : start + 3]) for start in range(8)] * 3

    assert 3 <= len(suggest(paths, commits)[0]) < 10


def test_suggest_joins_what_changes_together_and_keeps_clear_of_existing_lanes(fleet):
    together = ["src/api/a", "src/client/a", "openapi.yml"]
    fleet.commit(dict.fromkeys([*together, "src/db/a", "src/web/admin/a", "src/web/shop/a", "ci/run"], ""))
    for turn in range(4):
        fleet.commit(dict.fromkeys([*together, "NEWS"], f"api {turn}"))
        fleet.commit(dict.fromkeys(["src/db/a", "NEWS"], f"db {turn}"))
    fleet.configure(protected=["ci/**"])
    fleet.lane("db", "src/web/admin/**", text="Mine.")

    assert fleet.json("lanes", "suggest", "--dry-run")["shared"] == ["NEWS"]
    assert [lane["name"] for lane in fleet.json("lanes")["lanes"]] == ["db"]
    fleet.cli("lanes", "suggest")
    shown = fleet.json("lanes")
    assert {lane["name"]: lane["owns"] for lane in shown["lanes"]} == {
        "api": ["src/api/**", "src/client/**", "openapi.yml"],
        "db": ["src/web/admin/**"],
        "shop": ["src/web/shop/**"],
        "src-db": ["src/db/**"],
    }
    assert shown["overlaps"] == []
    assert "Nothing to add" in fleet.cli("lanes", "suggest").stdout
