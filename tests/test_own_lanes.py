"""The lanes of this project's own queue."""

from pathlib import Path

from mdfleet.model import globs, lane

ROOT = Path(__file__).parents[1]


def test_every_source_file_belongs_to_exactly_one_lane():
    lanes = [lane.parse(path.stem, path.read_text()) for path in ROOT.glob("queue/lanes/*.md")]
    for path in ROOT.glob("mdfleet/**/*.py"):
        name = path.relative_to(ROOT).as_posix()
        assert len([each for each in lanes if globs.matches(each.owns, name)]) == 1, name
