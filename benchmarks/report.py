"""Time `mdfleet report` over a night of real landings: python benchmarks/report.py [LANDINGS]

Each task edits a source file and adds a test to a file of 200 lines. One in ten also adds a dependency.
"""

import os
import sys
from statistics import median

from harness import MDFLEET, Project, row, scratch, seconds

AGENT = """
echo "more = 1" >> "src/part$(($MDFLEET_TASK / 50))/file$MDFLEET_TASK.py"
echo "def test_more(): assert True" >> "tests/test_$MDFLEET_TASK.py"
case $MDFLEET_TASK in *0) echo "package$MDFLEET_TASK" > "requirements-$MDFLEET_TASK.txt";; esac
"""


def land(folder, count):
    project = Project(folder, AGENT, files=count)
    (project.repo / "tests").mkdir()
    for number in range(count):
        tests = "".join(f"def test_{case}():\n    assert {number} + {case}\n" for case in range(100))
        (project.repo / f"tests/test_{number}.py").write_text(tests)
        project.drop(str(number))
    project.shell("git add tests && git commit -qm Tests")
    project.run(MDFLEET, "run", "--until-idle")
    return project


def cpu_time(project):
    """Return the seconds of CPU time that one report takes, with its git processes."""
    before = os.times()
    project.run(MDFLEET, "report")
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with scratch() as folder:
        project = land(folder, count)
        row(f"`mdfleet report`, {count:,} landings", f"{seconds(median(cpu_time(project) for _ in range(7)))} of CPU")


if __name__ == "__main__":
    main()
