"""The order that phases, step numbers and marks give to a checklist's items."""

import textwrap

import pytest

from support.imports import Planned


@pytest.fixture
def order(board, tmp_path):
    """Import a checklist. Returns what each unfinished item waits for, and the blocked items, by their last words."""

    def order(text):
        path = tmp_path / "tasks.md"
        path.write_text(textwrap.dedent(text))
        planned = Planned(board, path)
        waits = {}
        for title, earlier in planned.depends_on.items():
            if planned.state[title] != "done":
                waits[title.split()[-1]] = " ".join(sorted(other.split()[-1] for other in earlier))
        return waits, [title.split()[-1] for title in planned.titles("blocked")]

    return order


def test_a_spec_kit_plan_keeps_its_order(order):
    waits, blocked = order("""
        # Tasks: Shop
        ## Phase 1: Setup
        - [ ] T001 Create a
        - [ ] T002 [P] Configure b
        - [ ] T003 [P] Configure c
        ## Phase 2: Foundational (Blocking Prerequisites)
        - [ ] T004 [P] Add d
        - [ ] T005 [P] Add e
        - [ ] T006 [P] Add (depends on T004) f
        ## Phase 3: User Story 1 (Priority: P1)
        ### Tests (OPTIONAL - only if tests requested)
        - [ ] T007 [P] [US1] Test g
        ### Implementation
        - [ ] T008 [P] [US1] Add h
        - [x] T009 [US1] Add i
        - [ ] T010 [P] [US1] Add j
        ## Final Phase: Polish
        - [ ] TXXX Tidy k
    """)
    assert waits == {
        "a": "",
        "b": "a",
        "c": "a",
        "d": "b c",
        "e": "b c",
        "f": "b c d",
        "g": "d e f",
        "h": "d e f",
        "j": "h",
        "k": "j",
    }
    assert blocked == ["g"]


def test_a_kiro_plan_does_not_wait_for_its_optional_steps(order):
    waits, blocked = order("""
        # Implementation Plan
        - [ ] 1. Set up a
        - [ ] 2. Build b
          - [ ] 2.1 Write c
          - [ ]* 2.2 Test d
          - [ ] 2.3 Write e
        - [ ]* 3. Document f
          - [ ] 3.1 Draw g
        - [ ] 4. Ship h
    """)
    assert waits == {"a": "", "b": "a c e", "c": "a", "d": "a c", "e": "a c", "f": "b g", "g": "b", "h": "b"}
    assert blocked == ["d", "f", "g"]


def test_phases_order_items_without_numbers_even_across_a_finished_phase(order):
    waits, _ = order("""
        # Stage A
        - [ ] a
        - [ ] b
        # Stage B
        - [x] c
        # Stage C
        - [ ] d
    """)
    assert waits == {"a": "", "b": "", "d": "a b"}


def test_separate_lists_and_plans_do_not_wait_for_each_other(order):
    waits, blocked = order("""
        ## Bugs
        1. [ ] a
        1. [ ] ~~b~~
        1. [ ] c
        ## Chores
        1. [ ] d
        2. [ ] e
        ## Loose
        - [ ] 404 page f
        - [ ] 1.5x faster g
        - [ ] Add an optional argument h
        ## Web
        ### Phase 1
        - [ ] i
        ## App
        ### Phase 1
        - [ ] j
    """)
    assert {name: earlier for name, earlier in waits.items() if earlier} == {"~~b~~": "a", "c": "a", "e": "d"}
    assert blocked == ["~~b~~"]


@pytest.mark.parametrize(
    "plan",
    [
        "**Phase 1: Setup**\n- [ ] a\n\n**Phase 2**: Build the rest of it\n- [ ] b",
        "## Todo\nPhase 1:\n- [ ] a\nPhase 2:\n- [ ] b",
        "- [ ] Phase 1: a\n- [ ] **Phase 2:** b",
        "- [ ] **T-001** a\n- [ ] **T-002** b",
    ],
)
def test_other_ways_to_write_phases_and_steps(order, plan):
    assert order(plan) == ({"a": "", "b": "a"}, [])


def test_what_a_step_or_a_user_story_is_about_does_not_hold_it(order):
    waits, blocked = order("""
        ## Phase 1: User Story 1 - Archive old drafts (Priority: P1)
        - [ ] T001 Make the caption optional: allow null in a
        - [ ] T002 Use `list[Optional[int]]` and `(optional)` in b
        - [ ] T003 [P] **Optional:** c
        ## Phase 2: User Story 2 - Share an album (deferred)
        - [ ] T004 d
    """)
    assert waits == {"a": "", "b": "a", "c": "b", "d": "b"}
    assert blocked == ["c", "d"]
