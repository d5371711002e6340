"""Who is running this process."""

import getpass

from mdfleet import words


def login_name() -> str:
    try:
        return words.one_line(getpass.getuser(), 60)
    except (OSError, KeyError):
        return "a person"
