"""What an import would file."""

from mdfleet.importers import formats, writer
from mdfleet.model import task


class Planned:
    """The plan for one source, with each task's state, text and dependencies by title."""

    def __init__(self, board, path):
        (self.plan,) = writer.plan(board, formats.read(path))
        self.state = {new.title: new.state for new in self.plan.new}
        self.text = {new.title: new.data.decode() for new in self.plan.new}
        self.task = {new.title: task.parse(new.id, new.data.decode()) for new in self.plan.new}
        titles = {new.id: new.title for new in self.plan.new}
        self.depends_on = {title: [titles.get(need) for need in each.depends_on] for title, each in self.task.items()}

    def titles(self, state):
        return [title for title in self.state if self.state[title] == state]
