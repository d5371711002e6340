"""A request that is repeated with its `Idempotency-Key` is carried out once."""

from concurrent.futures import ThreadPoolExecutor

from support.browser import Dashboard

KEY = {"Idempotency-Key": "../one"}


def test_a_key_files_one_task_however_often_it_is_sent_and_across_a_restart(fleet):
    with Dashboard(fleet) as dashboard, ThreadPoolExecutor() as pool:
        dashboard.post("/api/tasks", {"title": "A", "priority": "soonish"}, status=400, **KEY)
        replies = list(pool.map(lambda _: dashboard.post("/api/tasks", {"title": "A"}, status=201, **KEY), range(4)))
    with Dashboard(fleet) as dashboard:
        replies.append(dashboard.post("/api/tasks", {"title": "A"}, status=201, **KEY))
        assert "was accepted" in dashboard.post("/api/tasks", {"title": "B"}, status=422, **KEY).json["error"]
    [task] = fleet.json("tasks")
    assert {reply.json["id"] for reply in replies} == {task["id"]}
