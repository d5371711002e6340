"""The `[notify]` table."""

import pytest

from mdfleet.config.settings import parse
from mdfleet.errors import BadInput


def test_the_table_knows_the_variables_that_it_names():
    table = '[notify]\nntfy_topic = "a-${T}"\ntelegram_users = [1, "$ME"]\napprise = "json://u:$$x@$HOST/?to=a,b"'
    notify = parse(table).notify
    assert notify.variables == {"T", "ME", "HOST"}
    assert len(notify.apprise) == 1


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('ntfy_topic = "a/secret"', "line 2: notify.ntfy_topic: this is not a topic's name"),
        ('ntfy_server = "file:///secret"', "not a web address"),
        ('telegram_users = ["@secret"]', "Give numbers"),
        ('ntfy_topik = "secret"', "ntfy_topic?"),
    ],
)
def test_a_bad_setting_is_refused_without_being_repeated(line, expected):
    with pytest.raises(BadInput) as caught:
        parse(f"[notify]\n{line}")
    assert expected in str(caught.value) and "secret" not in str(caught.value)
