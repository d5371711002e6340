"""The JSON API, through a real server."""

from pathlib import Path

import pytest

from mdfleet.web import json_api


@pytest.mark.slow
def test_tasks_are_steered_through_the_api_and_the_audit_trail_names_the_dashboard(fleet, dashboard):
    fleet.drop("review", land="review")
    fleet.drop("slow", "echo half > half.txt; await go")
    fleet.start()
    script = 'RUN: [ $RUN = 2 ] || mdfleet ask "Which database?"'
    asker = dashboard.post("/api/tasks", {"title": "Ask", "description": script, "priority": 0}, status=201).json
    assert asker["priority"] == 0

    fleet.until(asker["id"], "blocked")
    dashboard.post(f"/api/tasks/{asker['id']}/approve", status=409)
    dashboard.post(f"/api/tasks/{asker['id']}/answer", {"text": "Postgres"})
    fleet.until("review", "blocked")
    assert "+review" in dashboard.get("/api/tasks/review/diff").json["diff"]
    dashboard.post("/api/tasks/review/approve")

    fleet.reached("go")
    assert dashboard.post("/api/tasks/slow/pause").json["state"] == "blocked"
    fleet.until(asker["id"], "done")
    fleet.until("review", "done")
    assert "Postgres" in fleet.prompt(asker["id"], 2)
    fleet.open("go")
    dashboard.post("/api/tasks/slow/retry")
    fleet.until("slow", "done")
    assert fleet.runs().count("slow") == 2

    assert dashboard.post("/api/pause").json["paused"]
    fleet.drop("unwanted")
    assert dashboard.post("/api/tasks/unwanted/cancel").json["state"] is None
    assert not dashboard.post("/api/resume").json["paused"]
    for event in (
        "added",
        "review: answered",
        "slow: paused",
        "slow: retried",
        "unwanted: cancelled",
        "queue: resumed",
    ):
        assert f"{event} by ada on the dashboard" in fleet.audit()

    assert [task["state"] for task in dashboard.get("/api/tasks").json] == ["done"] * 3
    assert dashboard.get("/api/usage").json["total"]["landed"] == 2
    assert 'href="/tasks/review/undo"' in dashboard.get("/report").text
    assert "review.txt" in dashboard.get("/tasks/review/evidence").text
    assert "ada on the dashboard" in dashboard.get("/tasks/review/history").text
    assert "half.txt" in dashboard.get("/lanes").text


def test_an_answer_applies_only_to_its_own_question_even_if_the_next_has_the_same_words(fleet, dashboard, ask):
    ask("a", "Delete it?")
    reply = {"text": "yes", "question_id": dashboard.get("/api/tasks/a").json["question_id"]}
    dashboard.post("/api/tasks/a/answer", reply)
    ask("a", "Delete it?")
    assert "nothing was sent" in dashboard.post("/api/tasks/a/answer", reply, status=409).json["error"]
    assert fleet.state("a") == "blocked"


def test_a_cancelled_task_still_has_its_history(dashboard):
    added = dashboard.post("/api/tasks", {"title": "A", "description": None, "labels": ["\x1b[1mb"]}, status=201).json
    assert added["labels"] == ["b"]
    route = f"/api/tasks/{added['id']}"
    dashboard.post(f"{route}/cancel")
    assert "cancelled by ada" in dashboard.get(f"{route}/history").json["history"][-1]["text"]
    dashboard.get("/api/tasks/never-filed/history", status=404)


@pytest.mark.slow
def test_bad_requests_get_a_clear_error_and_change_nothing(fleet, dashboard, ask):
    ask("asked", "Which?")
    for path, body, status, message in [
        ("/api/tasks", "{", 400, "JSON object"),
        ("/api/tasks", "[]", 400, "JSON object"),
        ("/api/tasks", {}, 400, "needs a title"),
        ("/api/tasks", {"title": 5}, 400, "must be a string"),
        ("/api/tasks", {"title": "A", "priorty": 1}, 400, "Did you mean priority?"),
        ("/api/tasks", {"title": "A", "lane": "none-such"}, 400, "none-such"),
        ("/api/tasks", {"title": "A", "paths": {"a": 1}}, 400, "list of strings"),
        ("/api/tasks", {"title": "A", "description": "x" * 2**20}, 413, "1 MiB"),
        ("/api/tasks", {"title": "A", "attach": ["README.md"]}, 400, "`attach` is not known"),
        ("/api/plans", {"tasks": [{"title": "A", "attach": ["README.md"]}]}, 400, "`attach` is not known"),
        ("/api/plans", {"tasks": [{"title": "A"}, {"title": "B", "depends_on": "c"}]}, 400, "because of task 2"),
        ("/api/send", {"to": "nobody", "text": "Hello"}, 404, "no lane or task nobody"),
        ("/api/send", {"text": "Hello"}, 400, "needs a lane or a task"),
        ("/api/tasks", {"title": "A", "description": []}, 400, "must be a string"),
        ("/api/tasks/asked/cancel", {"id": "other"}, 400, "`id` is not known"),
        ("/api/tasks/asked/answer", {"text": None}, 400, "empty"),
        ("/api/tasks/nothing/answer", {}, 404, "no task nothing"),
        ("/api/stop", {"now": "yes"}, 400, "true or false"),
        ("/api/tasks/asked/pick", {"agent": "claude"}, 409, "not a comparison"),
        ("/api/tasks/asked/answer", {"text": " "}, 400, "empty"),
        ("/api/tasks/ask/answer", {"text": "A prefix"}, 404, "no task ask"),
        ("/api/tasks/asked/pause", {}, 409, "cannot be paused"),
    ]:
        assert message in dashboard.post(path, body, status=status).json["error"]
    for path in ("/api/tasks?state=lost", "/api/tasks?limit=-1", "/usage?since=soon"):
        dashboard.get(path, status=400)
    for path in ("/tasks/asked/comparison", "/api/tasks/asked/secrets", "/tasks/%00", "/tasks/asked/progress.svg"):
        dashboard.get(path, status=404)
    dashboard.get("/api/search?show=notes/none.md", status=404)
    assert [(task["id"], task["state"]) for task in dashboard.get("/api/tasks").json] == [("asked", "blocked")]


@pytest.mark.slow
def test_a_task_is_sent_claimed_handed_in_and_undone_through_the_api(fleet, dashboard):
    fleet.lane("docs", "docs/**")
    request = dashboard.post("/api/send", {"to": "docs", "text": "Explain the orders page"}).json
    assert (request["lane"], request["filed"]) == ("docs", True)
    route = f"/api/tasks/{request['id']}"
    assert not dashboard.post("/api/send", {"to": request["id"], "text": "Mention paging"}).json["filed"]
    (hit,) = dashboard.get("/api/search?q=paging").json
    assert "Mention paging" in dashboard.get(f"/api/search?show={hit['path']}").json["text"]

    dashboard.post(f"{route}/pause")
    assert dashboard.get("/api/ready").json == []
    assert dashboard.post("/api/claim").json is None
    assert dashboard.post(f"{route}/resume").json["ready"]
    assert dashboard.post("/api/claim").json["claimed_by"] == "ada on the dashboard"
    assert dashboard.post(f"{route}/release").json["state"] == "todo"

    worktree = Path(dashboard.post(f"{route}/claim").json["worktree"])
    (worktree / "docs").mkdir()
    (worktree / "docs/orders.md").write_text("Orders\n")
    dashboard.post(f"{route}/done", {"summary": "Explained", "subject": "Document the orders page"})
    supervisor = fleet.start()
    fleet.until(request["id"], "done")
    assert fleet.git("log", "-1", "--format=%s") == "Document the orders page"

    fleet.until(dashboard.post(f"{route}/undo").json["id"], "done")
    assert not (fleet.repo / "docs/orders.md").exists()
    assert dashboard.post("/api/stop").json["pid"] == supervisor.process.pid
    assert supervisor.process.wait(60) == 0


def test_every_route_needs_the_token_and_the_right_origin(dashboard):
    for route in json_api.ROUTES:
        method = "POST" if "POST" in route.methods else "GET"
        path = route.path.format(id="a", part="log")
        dashboard.request(method, path, status=401, bearer=False)
        dashboard.request(method, path, status=403, Origin="http://other.invalid")
