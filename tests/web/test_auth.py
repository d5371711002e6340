"""The dashboard's token, cookie, origin and host checks."""

import pytest

from support.browser import Dashboard

READ_PATHS = ["/", "/tasks/a", "/tasks/a/progress.svg", "/static/app.js", "/api/tasks", "/api/tasks/a/log", "/nowhere"]


@pytest.mark.slow
def test_requests_need_the_token_or_its_cookie_and_a_trusted_origin_and_host(fleet, dashboard):
    fleet.drop("a")
    for path in READ_PATHS:
        assert "Task a" not in dashboard.get(path, bearer=False, status=401).text
    dashboard.get("/?token=wrong", bearer=False, status=401)
    dashboard.get("/api/tasks", bearer=False, status=401, Authorization="Bearer wröng")
    dashboard.post(f"/api/pause?token={dashboard.token}", bearer=False, status=401)

    login_headers = dashboard.get(f"/tasks?state=todo&token={dashboard.token}", bearer=False, status=303).headers
    assert login_headers["location"] == "/tasks?state=todo"
    assert "HttpOnly" in login_headers["set-cookie"] and dashboard.token not in login_headers["set-cookie"]
    browser = {"bearer": False, "Cookie": login_headers["set-cookie"].partition(";")[0]}
    policy = dashboard.get("/", **browser).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy

    for origin in ({}, {"Origin": "null"}, {"Origin": "https://example.com"}, {"Origin": "http://127.0.0.1:1"}):
        dashboard.post("/api/pause", status=403, **browser, **origin)
    for host in ("example.com", "localhost.example.com", "[", ""):
        dashboard.get("/api/tasks", status=403, Host=host)
    assert not dashboard.get("/api/status", Host="localhost:9000").json["paused"]  # A tunnel may change the port.
    assert dashboard.post("/api/pause", Host="box.tail1.ts.net", Origin="https://box.tail1.ts.net", **browser).json[
        "paused"
    ]

    assert dashboard.output.count(dashboard.token) == 1  # Only the link is printed; requests are not logged.
    assert "█" in dashboard.output and "No supervisor is running" in dashboard.output


@pytest.mark.slow
def test_a_token_from_the_environment_reaches_no_log_history_or_agent(fleet):
    env = {"MDFLEET_TOKEN": "a-lasting-token"}
    with Dashboard(fleet, env=env) as dashboard:
        added = dashboard.post("/api/tasks", {"title": "Look", "description": "RUN: env > $OUT/env"}, status=201)
        fleet.run(env=env)
        assert fleet.state(added.json["id"]) == "done"
    history = fleet.git("log", "--patch", cwd=fleet.queue)
    assert "a-lasting-token" not in dashboard.output + history + (fleet.out / "env").read_text()


def test_serve_is_refused_inside_a_run_and_on_a_taken_port(fleet, dashboard):
    assert "not for use inside a run" in fleet.cli("serve", env={"MDFLEET_RUN": str(fleet.out)}, code=1).stderr
    assert "Give another --port" in fleet.cli("serve", "--port", dashboard.port, code=1).stderr
