"""The HTML pages. Each is rendered whole; the browser keeps it live by fetching it again and patching what differs."""

from mdfleet.web.pages import add, board, overviews, recurring, task, task_forms, tasks, usage

# `task` comes after `task_forms`, because it takes any name after a task's id for a tab.
ROUTES = [route for page in (board, tasks, task_forms, task, add, overviews, usage, recurring) for route in page.ROUTES]
