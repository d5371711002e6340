"""Reading the settings: loose values load, and a wrong one is refused with its line, cause and fix."""

import re

import pytest

from mdfleet.config import settings
from mdfleet.config.agent_settings import Account
from mdfleet.errors import BadInput


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ('Max-Concurrent = "4"', "max_concurrent", 4),
        ("attempts = 2.0", "attempts", 2),
        ("target = 2027", "target", "2027"),
        ('hooks = "Yes"', "hooks", True),
        ('shared = "a.md, docs/"', "shared", ("a.md", "docs")),
        ("[resources]\ngpu = [0, 1]", "resources", {"gpu": ("0", "1")}),
        ('[prices.big]\ninput = "$3"\noutput = 15', "prices", {"big": settings.Price(3, 15)}),
    ],
)
def test_a_loosely_typed_value_loads(text, key, value):
    assert getattr(settings.parse(text), key) == value


def test_an_account_without_a_name_is_numbered():
    agent = settings.parse('[agents.claude]\naccounts = [{ name = "work" }, { env = { PORT = 1 } }]').agents["claude"]
    assert agent.accounts == (Account("work"), Account("2", {"PORT": "1"}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ncheck = true", "line 2: check: must be one value. Write it in quotes"),
        ("target = 2027-01-31", "line 1: target: must be one value. Write it in quotes"),
        ("agents = 3", "line 1: agents: must be a table. Write it like"),
        ('[agents]\nmine = "x"', "agents.mine must be a table. Put its keys under [agents.mine]"),
        ('[agents.claude]\naccounts = "a"', "line 2: agents.claude.accounts: must be a list. Write it like"),
        ("[ray]\nattempts = 2", "line 2: unknown setting ray.attempts. Move it above the first [table]"),
        ("[prices.big]\ninput = 3", 'prices."big" needs both input and output. Set them together'),
    ],
)
def test_a_value_of_the_wrong_type_or_in_the_wrong_table_is_refused(text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        settings.parse(text)
