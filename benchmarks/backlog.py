"""Generated tasks that resemble a real backlog, in mdfleet's file format and in Backlog.md's."""

import random
from typing import NamedTuple

_TEXT = (
    "Customers cannot tell which of their orders have shipped. Show the state of each one, newest first, fifty to a "
    "page, and keep the old address working for the mobile client.\n\n"
    "- Add a test for an account with no orders\n- Leave the database schema as it is\n"
)


class Item(NamedTuple):
    number: int
    priority: str
    labels: list[str]
    dependencies: list[int]

    @property
    def title(self):
        return f"Rework part {self.number} of the order pages"

    @property
    def id(self):
        return task_id(self.number)

    def for_mdfleet(self):
        frontmatter = f"priority: {self.priority}\nlabels: [{', '.join(self.labels)}]\n"
        if self.dependencies:
            frontmatter += f"depends_on: [{', '.join(map(task_id, self.dependencies))}]\n"
        return f"---\n{frontmatter}---\n# {self.title}\n\n{_TEXT}"

    def for_backlog_md(self):
        frontmatter = (
            f"id: TASK-{self.number}\ntitle: {self.title}\nstatus: To Do\nassignee: []\n"
            f"created_date: '2026-01-01 10:00'\nlabels: [{', '.join(self.labels)}]\n"
            f"dependencies: [{', '.join(f'TASK-{n}' for n in self.dependencies)}]\npriority: {self.priority}\n"
        )
        return f"---\n{frontmatter}---\n\n## Description\n\n{_TEXT}"


def task_id(number):
    return f"rework-the-order-pages-{number}"


def items(count):
    """Yield the same tasks on every call. Three in ten depend on one or two of the previous hundred."""
    rng = random.Random(1)
    for number in range(1, count + 1):
        earlier = range(max(number - 100, 1), number)
        dependencies = []
        if len(earlier) > 1 and rng.random() < 0.3:
            dependencies = rng.sample(earlier, rng.randint(1, 2))
        labels = rng.sample(["api", "bug", "docs", "feature", "web"], rng.randint(1, 2))
        yield Item(number, rng.choice(["high", "medium", "medium", "low"]), labels, dependencies)
