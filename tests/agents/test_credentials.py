"""Which credentials and addresses a run gets."""

import pytest

from mdfleet.agents.credentials import combine

URL, HEADERS = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"
KEY, TOKEN, LOGIN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"
FOLDER, BEDROCK = "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_USE_BEDROCK"
ROUTE = {URL: "gateway", HEADERS: "secret"}
GATEWAY = {**ROUTE, TOKEN: "gateway's"}

# Each row has the shell's variables, the agent's, the account's, and those that the run gets besides the account's.
TABLE = {
    "an exported key takes its address with it": (GATEWAY, {}, {}, {}),
    "naming the key brings its address": (GATEWAY, {TOKEN: "gateway's"}, {}, GATEWAY),
    "under any name": (GATEWAY, {}, {KEY: "gateway's"}, ROUTE),
    "another key does not go to that address": (GATEWAY, {}, {KEY: "mine"}, {}),
    "even if it is exported too": (GATEWAY | {KEY: "mine"}, {KEY: "mine"}, {}, {KEY: "mine"}),
    "a second gateway key does": (GATEWAY, {}, {TOKEN: "second"}, ROUTE),
    "an address without a key is the user's own set-up": (ROUTE, {}, {}, ROUTE),
    "headers do not follow another address": (ROUTE, {URL: "other"}, {}, {URL: "other"}),
    "but stay with their own": (GATEWAY, {URL: "gateway"}, {TOKEN: "second"}, ROUTE),
    "an exported login serves an account that has none": ({LOGIN: "mine"}, {}, {}, {LOGIN: "mine"}),
    "but not one with a folder": ({LOGIN: "mine"}, {}, {FOLDER: "/work"}, {}),
    "nor does the agent's login": ({}, {LOGIN: "mine"}, {FOLDER: "/work"}, {}),
    "nor an exported folder": ({FOLDER: "/mine"}, {}, {"HOME": "/work"}, {}),
    "an exported cloud serves an account that has no credential": ({BEDROCK: "1"}, {}, {}, {BEDROCK: "1"}),
    "but not one with a folder of its own": ({BEDROCK: "1"}, {}, {FOLDER: "/work"}, {}),
    "nor one with a key": ({BEDROCK: "1"}, {}, {KEY: "mine"}, {}),
    "the agent's key and address serve a folder": ({}, GATEWAY, {FOLDER: "/work"}, GATEWAY),
    "an account's login does not go to the agent's gateway": ({}, GATEWAY, {LOGIN: "mine"}, {}),
    "nor does its key": ({}, GATEWAY, {KEY: "mine"}, {}),
    "nor its cloud": ({}, GATEWAY, {BEDROCK: "1"}, {}),
    "unless it replaces the gateway's": ({}, {URL: "gateway", KEY: "first"}, {KEY: "second"}, {URL: "gateway"}),
    "the agent's gateway key does not go to an account's address": ({}, GATEWAY, {URL: "other"}, {}),
    "an address without a key serves every account": ({}, ROUTE, {LOGIN: "mine"}, ROUTE),
    "each vendor is apart": ({"OPENAI_BASE_URL": "a", "OPENAI_API_KEY": "b", **ROUTE}, {}, {}, ROUTE),
    "Google's": ({"GOOGLE_GEMINI_BASE_URL": "a", "GEMINI_API_KEY": "b", "GEMINI_CLI_CUSTOM_HEADERS": "c"}, {}, {}, {}),
    "Codex's login": ({"CODEX_ACCESS_TOKEN": "mine"}, {}, {"CODEX_HOME": "/work"}, {}),
    "opencode's logins": ({"OPENCODE_AUTH_CONTENT": "{}"}, {}, {"XDG_DATA_HOME": "/work"}, {}),
}


@pytest.mark.parametrize("row", TABLE)
def test_a_run_gets_what_the_table_says(row):
    shell, agent, account, expected = TABLE[row]
    assert combine(shell, agent, account, one_of_several=True) == expected | account


def test_an_empty_value_takes_a_key_away_along_with_its_address():
    assert combine({}, GATEWAY, {TOKEN: ""}, one_of_several=True) == {}
    assert combine(ROUTE, {URL: ""}, {}, one_of_several=False) == {}


def test_a_lone_folder_uses_an_exported_login_until_it_has_its_own(tmp_path):
    agent = {FOLDER: str(tmp_path)}
    assert LOGIN in combine({LOGIN: "mine"}, agent, {}, one_of_several=False)
    (tmp_path / ".credentials.json").touch()
    assert LOGIN not in combine({LOGIN: "mine"}, agent, {}, one_of_several=False)
