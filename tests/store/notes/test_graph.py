"""`mdfleet tasks --tree` and `--mermaid`."""

import re

import pytest


@pytest.fixture
def shop(queue):
    queue.task("shop", state="todo", priority=0)
    queue.task("table", parent="shop", title="Orders table")
    queue.task("api", state="todo", parent="shop", depends_on=["table"], labels=["web"], priority=1)
    queue.task("docs", state="todo", parent="api", depends_on=["api", "ghost"])
    return queue


def test_the_tree_shows_children_under_parents_and_the_state_of_each_dependency(shop):
    assert shop.cli("tasks", "--all", "--tree").splitlines() == [
        "shop [todo] Task shop",
        "├─ api [todo] Task api · after table [done]",
        "│  └─ docs [todo] Task docs · after api [todo], ghost [missing]",
        "└─ table [done] Orders table",
    ]
    assert "Orders table" not in shop.cli("tasks", "--tree")


def test_what_a_filter_leaves_out_is_still_named_where_it_is_needed(shop):
    tree = shop.cli("tasks", "--tree", "--label", "web")
    assert tree == "api [todo] Task api · part of shop [todo] · after table [done]\n"
    assert shop.cli("tasks", "--mermaid", "--label", "web").splitlines()[:6] == [
        "flowchart TD",
        '    t0["Task api<br>api · todo"]:::todo',
        '    t1(["table · done"]):::done',
        '    t2(["shop · todo"]):::todo',
        "    t1 --> t0",
        "    t2 -.-> t0",
    ]
    assert shop.cli("tasks", "--mermaid", "--lane", "none").startswith("flowchart TD\n    classDef")
    assert "only one of" in shop.cli("tasks", "--tree", "--json", code=2)


def test_a_title_cannot_leave_its_mermaid_label(queue):
    title = '"] --> x; %%{init}%% <b>`a`</b> #35; $$x$$ fa:fa-car \\'
    queue.task("end", state="todo", title=title)
    label = re.fullmatch(r'    t0\["(.*)<br>end · todo"\]:::todo', queue.cli("tasks", "--mermaid").splitlines()[1])[1]
    assert re.fullmatch(r"(?:[\w -]|#\d+;)*", label)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == title


def test_cycles_and_a_long_chain_show_each_task_once_in_short_lines(queue):
    for name, other in ("ab", "ba", "cc"):
        queue.task(name, state="todo", parent=other, depends_on=[other])
    for n in range(1000):
        queue.task(f"n{n}", state="todo", parent=f"n{n + 1}", depends_on=[f"n{n + 1}"])

    lines = queue.cli("tasks", "--tree").splitlines()
    assert len({re.search(r"\w+", line)[0] for line in lines}) == len(lines) == 1003
    assert max(map(len, lines)) < 120
    assert "c [todo] Task c · part of c [todo] · after c [todo]" in lines
    chart = queue.cli("tasks", "--mermaid")
    assert chart.count(" --> ") == chart.count(" -.-> ") == 1003
