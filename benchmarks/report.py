"""Time `mdfleet report` over a night of real landings: python benchmarks/report.py [LANDINGS]

Each task edits a source file and adds a test to a file of 200 lines. One in ten also adds a dependency.
"""

import sys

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


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with scratch() as folder:
        project = land(folder, count)
        row(f"`mdfleet report`, {count:,} landings", seconds(project.median(MDFLEET, "report")))


if __name__ == "__main__":
    main()
