"""The HTML pages. Each is rendered whole; the browser keeps it live by fetching it again and patching what differs."""

from mdfleet.web.pages import add, board, overviews, recurring, task, tasks, usage

ROUTES = [*board.ROUTES, *tasks.ROUTES, *task.ROUTES, *add.ROUTES, *overviews.ROUTES, *usage.ROUTES, *recurring.ROUTES]
