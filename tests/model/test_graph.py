"""Dependents and cycles, against brute force."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.model import graph

IDS = st.sampled_from("abcdefg")
GRAPHS = st.dictionaries(IDS, st.lists(IDS, max_size=3))


def below(needs, task):
    found = set(needs.get(task, ()))
    for _ in needs:
        found |= {need for known in found for need in needs.get(known, ())}
    return found


@settings(max_examples=300)
@given(GRAPHS)
def test_dependents_are_counted_once_however_they_are_reached(needs):
    needs = {task: [need for need in wanted if need < task] for task, wanted in needs.items()}
    counts = graph.dependent_counts(needs)
    for task in "abcdefg":
        above = [other for other in needs if task in below(needs, other)]
        assert sorted(graph.dependents(needs, task)) == sorted(above)
        assert counts.get(task, 0) == len(above)


@settings(max_examples=300)
@given(GRAPHS)
def test_just_the_tasks_on_a_cycle_are_shown_their_way_back(needs):
    cycles = graph.cycles(needs)
    assert cycles.keys() == {task for task in needs if task in below(needs, task)}
    for task, way in cycles.items():
        assert way[0] == way[-1] == task
        assert all(need in needs[user] for user, need in pairwise(way))


def test_a_chain_of_five_thousand_is_no_trouble():
    chain = {f"t{number}": [f"t{number - 1}"] for number in range(1, 5000)}
    assert graph.dependent_counts(chain)["t0"] == len(graph.dependents(chain, "t0")) == 4999
    assert graph.cycles(chain) == {}
    assert graph.cycles(chain | {"top": ["top", "t4999"]}) == {"top": ["top", "top"]}

    ring = graph.cycles(chain | {"t0": ["t4999"]})
    assert len(ring) == 5000
    assert ring["t99"][-3:] == ["t80", "…", "t99"]
