"""Load a sample of every key of the settings, of a task and of a lane."""

import json

from release.recorded import DATA

from support.fleet import frontmatter

SHOWN = ("title", "priority", "depends_on", "lane", "paths", "labels", "parent", "agent", "model", "target", "workflow")
PLAIN = {
    "title": "A title",
    "priority": "high",
    "depends_on": ["other"],
    "lane": "api",
    "paths": ["api/*.py"],
    "agent": "claude:opus",
    "model": "large",
    "check": "true",
    "land": "review",
    "plan": "approve",
    "repo": "..",
    "target": "develop",
    "dir": "api",
    "budget": "$2",
    "timeout": "15m",
    "attempts": 2,
    "not_before": "2999-01-31 09:00",
    "labels": ["one", "two"],
    "parent": "other",
    "reverts": "other",
    "coder": "codex",
    "prio": "P0",
    "deps": "other",
    "depends": "other",
    "dependency": "other",
    "dependencies": "other",
    "blocked_by": "other",
    "path": "api/**",
    "label": "one",
    "checks": ["true", "test -d ."],
    "max_attempts": 5,
    "time_limit": 90,
}
EXPERIMENT = {"metric": "echo 1", "goal": "max", "paths": ["model.py"]}
EXPERIMENT_KEYS = {
    "metric": "echo 2",
    "goal": "min",
    "metric_pattern": "score: (.+)",
    "metric_timeout": "90s",
    "holdout": "echo 3",
    "min_gain": 0.5,
    "trials": 10,
    "parallel": 2,
    "until": "8h",
    "patience": 5,
    "reach": 0.95,
    "needs": "gpu",
}
# Each group of keys, after the keys that give it a meaning.
GROUPS = [
    ({}, PLAIN),
    (EXPERIMENT, EXPERIMENT_KEYS),
    ({"kind": "spec"}, {"auto": True}),
    ({"agent": ["claude", "codex"]}, {"pick": "cheapest"}),
]


def settings(fleet):
    (fleet.queue / "mdfleet.toml").write_text((DATA / "every-setting.toml").read_text())
    return fleet.json("config", "show")


def default_settings(fleet):
    (fleet.queue / "mdfleet.toml").write_text("max_concurrent = 3\n")  # an empty file would count as lost
    return fleet.json("config", "show")


def tasks(fleet):
    """Each key gets a task with a good value, and one with a bad value.

    An unknown key is ignored, so only the refusal of the bad value shows that the key is still read.
    """
    fleet.configure(resources={"gpu": ["0"]})
    fleet.lane("api", "api/**", agent="codex", model="small", check="true")
    (fleet.queue / "lanes/aliased.md").write_text(frontmatter({"paths": ["web/**"], "coder": "gemini"}))
    for base, samples in GROUPS:
        for key, value in samples.items():
            fleet.drop(f"good-{key}", **(base | {key: value}))
            others = {name: other for name, other in base.items() if name != key}
            lines = [f"{name}: {json.dumps(other)}" for name, other in others.items()]
            lines += [f"{key}:", "  - one: 1", "    two: 2"]
            fleet.file(f"bad-{key}", "todo").write_text("\n".join(["---", *lines, "---", "Text"]))

    refused = {notice.partition(":")[0] for notice in fleet.json("status")["notices"]}
    found = {"lanes": {lane["name"]: lane for lane in fleet.json("lanes")["lanes"]}}
    for task in fleet.json("tasks"):
        found[task["id"]] = {"refused": task["id"] in refused}
        if task["id"].startswith("good-"):
            found[task["id"]] |= {field: task[field] for field in SHOWN}
    return found
