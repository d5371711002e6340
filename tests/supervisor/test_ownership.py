"""Tasks that name a lane or paths: what their agents are told, when they start, and which changes may land."""

import pytest

from support.fleet import AGENT


@pytest.mark.slow
def test_separate_lanes_run_together_and_overlapping_owners_wait_in_line(fleet):
    fleet.commit({"docs/a.md": "", "docs/b.md": "", "src/api/x.py": "", "src/main.py": ""})
    fleet.configure(max_concurrent=5, shared=["README.md"])
    fleet.lane("api", "src/api/**")
    fleet.lane("db", "src/db/**")
    fleet.lane("sql", "src/db/*.sql")
    fleet.drop("a", "await a; touch src/api/new.py", lane="api")
    fleet.drop("b", "await b", lane="db")
    fleet.start()
    fleet.reached("a")
    fleet.reached("b")
    fleet.drop("wide", "test -e src/api/new.py", paths=["src/**"])
    fleet.drop("narrow", "true", paths=["src/web/**"])
    fleet.drop("next", "true", lane="api")
    fleet.drop("unrelated")
    fleet.until("unrelated", "done")

    shown = fleet.json("lanes")
    assert [(lane["name"], lane["holders"], lane["waiters"]) for lane in shown["lanes"]] == [
        ("api", ["a"], ["next"]),
        ("db", ["b"], []),
        ("sql", ["b"], []),
    ]
    waiters = {waiter["id"]: waiter["waiting_for"] for waiter in shown["waiters"]}
    assert waiters == {"wide": ["a", "b"], "narrow": ["wide"], "next": ["a"]}
    assert [overlap["lanes"] for overlap in shown["overlaps"]] == [["db", "sql"]]
    assert shown["unowned"] == ["docs/", "src/main.py", "unrelated.txt"]
    assert "narrow: in line behind wide" in fleet.cli("lanes").stdout

    fleet.open("a")
    fleet.open("b")
    fleet.until("narrow", "done")
    fleet.until("next", "done")
    assert fleet.runs()[2:4] == ["unrelated", "wide"]


@pytest.mark.slow
def test_a_lane_gives_its_tasks_an_agent_a_model_a_check_its_text_and_its_memory(fleet):
    fleet.configure(
        shared=["NEWS.md"],
        protected=["ci/**"],
        agents={"expert": {"command": ["sh", str(AGENT)], "env": {"WHO": "expert"}}},
    )
    keys = {"agent": "expert", "model": "large", "check": "test -s api/by"}
    fleet.lane("api", "api/**", text="Handlers stay thin.", **keys)
    fleet.lane("db", "db/**")
    learn = 'mdfleet remember "Routes are in $(echo routes).py"'
    fleet.drop("one", f'mkdir api; echo "$WHO $MDFLEET_MODEL" > api/by; {learn}; {learn}', lane="api")
    fleet.drop("two", 'cp "$MDFLEET_RUN/LANE.md" "$OUT"', lane="API", depends_on=["one"])
    fleet.drop("stranger", '! mdfleet remember "fact" 2> "$OUT/refusal"', depends_on=["one"])
    fleet.run()

    assert (fleet.repo / "api/by").read_text() == "expert large\n"
    assert "`test -s api/by` passed" in fleet.text("one")
    assert "Handlers stay thin." in fleet.prompt("two")
    assert fleet.prompt("two").count("Routes are in routes.py") == 1
    assert "routes.py" not in fleet.prompt("stranger")
    assert "in no lane" in (fleet.out / "refusal").read_text()
    for line in ("only: `api/**`", "change: `NEWS.md`", "change: `ci/**`", "lane db: `db/**`", "mdfleet send LANE"):
        assert line in (fleet.out / "LANE.md").read_text()


@pytest.mark.slow
def test_no_kind_of_change_outside_the_ownership_lands(fleet):
    fleet.commit({"db/schema": "tables\n", "ci/run": "", "NEWS.md": "", "out/file": "mine\n"})
    fleet.configure(attempts=1, shared=["NEWS.md"], protected=["ci/**"], max_concurrent=4)
    fleet.lane("db", "db/**")
    declared = {
        "edit": ("echo x >> db/schema", "`db/schema`: it belongs to lane db"),
        "delete": ("git rm -q db/schema; git commit -qm Gone", "`db/schema`"),
        "in": ("mkdir in; mv db/schema in/", "`db/schema`"),
        "out": ("git mv out/file db/file", "`db/file`"),
        "mode": ("chmod +x db/schema", "`db/schema`"),
        "link": ("ln -s README.md elsewhere", "`elsewhere`: it is outside this task's ownership"),
        "through": ("ln -s db through; echo x >> through/schema", "`db/schema`"),
        "ci": ("echo x > ci/run", "`ci/run`: it is protected"),
    }
    undeclared = {
        "free": ("rm ci/run", "`ci/run`: it is protected"),
        "queue": ("mkdir queue; touch queue/mdfleet.toml; git add -f queue", "`queue/mdfleet.toml`: it is protected"),
    }
    for task, (script, _) in declared.items():
        fleet.drop(task, script, paths=[task])
    for task, (script, _) in undeclared.items():
        fleet.drop(task, script)
    fleet.drop("fair", "echo x > NEWS.md; ln -s db/schema fair", paths=["fair"])
    fleet.run(code=3)

    assert fleet.landed() == ["fair"]
    for task, (_, reason) in (declared | undeclared).items():
        assert reason in fleet.file(task, "blocked").read_text()


def test_an_ownership_violation_goes_back_to_the_agent_which_can_undo_it(fleet):
    fleet.drop("work", "if [ $RUN = 1 ]; then touch mine theirs; else rm theirs; fi", paths=["mine"])
    fleet.run()

    assert "may not change: theirs" in fleet.prompt("work", 2)
    assert fleet.git("ls-files").split() == ["README.md", "mine"]


def test_a_lane_whose_file_is_deleted_stays_until_lanes_remove(fleet):
    fleet.lane("api", "api/**")
    fleet.drop("work", lane="api")
    fleet.cli("lanes")
    (fleet.queue / "lanes/api.md").unlink()
    assert "mdfleet lanes remove api" in fleet.cli("lanes").stderr
    assert "Did you mean api?" in fleet.cli("lanes", "remove", "apo", code=1).stderr

    assert "work" in fleet.cli("lanes", "remove", "api").stderr
    assert fleet.json("lanes")["lanes"] == []
    assert "removed lane api" in fleet.audit()
