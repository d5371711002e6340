"""The demo's stand-in for a model. It is a plain command, and uses only what any agent is given."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

from mdfleet.demo.script import SCENES
from mdfleet.demo.tour import IDEAS

_PACE = 0.5  # seconds for each file, so that there is something to watch


def main() -> None:
    if trial := os.environ.get("MDFLEET_TRIAL"):
        _try_idea(int(trial))
    else:
        _play_scene()


def _try_idea(trial: int) -> None:
    hypothesis, files = IDEAS[trial - 1]
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    subprocess.run(["mdfleet", "done", hypothesis], check=True)


def _play_scene() -> None:
    scene = SCENES[os.environ["MDFLEET_TASK"]]
    task = Path(os.environ["MDFLEET_RUN"], "TASK.md").read_text(encoding="utf-8")
    if scene.question and "## Answer" not in task:
        subprocess.run(["mdfleet", "ask", *scene.question], check=True)
        return
    handed_back = "## Message" in task
    if handed_back:
        print("reading why the work came back", flush=True)
        for name in scene.slip.keys() - scene.files.keys():
            subprocess.run(["git", "checkout", "--quiet", "main", "--", name], check=True)
    for name, text in (scene.files if handed_back else scene.files | scene.slip).items():
        print(f"writing {name}", flush=True)
        time.sleep(_PACE)
        Path(name).write_text(text, encoding="utf-8")
    subprocess.run(
        ["mdfleet", "done", scene.summary if handed_back or not scene.slip else "Done, I think."], check=True
    )


if __name__ == "__main__":
    main()
