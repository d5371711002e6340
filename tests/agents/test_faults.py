"""Which of a provider's errors are the account's, and which are the task's."""

import json

import pytest

from mdfleet.agents import faults, registry
from mdfleet.agents.protocol import Fault
from mdfleet.budgets.accounts import Cooldown

LOGIN, CREDIT = Fault.BAD_LOGIN, Fault.NO_CREDIT


@pytest.mark.parametrize(
    ("status", "message", "fault", "fix"),
    [
        (402, "This request needs more credits, or a shorter context length.", CREDIT, "Add credit"),
        (400, "You have reached your specified workspace API usage limits.", CREDIT, "spending limit"),
        (None, "You hit your spend cap set in your workspace.", CREDIT, "spending limit"),
        (429, "Budget has been exceeded! Current cost: 10.2", CREDIT, "spending limit"),
        (None, "To use Codex with your ChatGPT plan, upgrade to Plus", CREDIT, "Renew its plan"),
        (400, "Your ANTHROPIC_API_KEY belongs to a disabled organization", LOGIN, "administrator"),
        (429, "Your account has been suspended.", LOGIN, "administrator"),
        (403, "The caller does not have permission", LOGIN, "administrator"),
        (None, "Could not load AWS credentials", LOGIN, "cloud credentials"),
        (403, "The security token included in the request is expired", LOGIN, "Log in again"),
    ],
)
def test_an_accounts_error_is_told_with_its_cause_and_its_fix(status, message, fault, fix):
    assert faults.classify(message, status) is fault
    told = Cooldown(fault, 0, 900, said=message).describe("work")
    assert message.rstrip(".") in told and fix in told


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (403, "Project p does not have access to model m"),
        (403, "Your input was flagged for violence"),
        (400, "Thinking is disabled for this request"),
        (404, "No such model"),
    ],
)
def test_a_refusal_of_one_request_leaves_the_account_in_use(status, message):
    assert faults.classify(message, status) is Fault.FAILED


@pytest.mark.parametrize(
    ("error", "text", "fault"),
    [
        ("cloud_credential_error", "Something new", LOGIN),
        ("account_on_hold", "Something new", LOGIN),
        ("rate_limit", "You've hit your org's monthly spend limit", CREDIT),
        ("a_later_name", "This workspace is disabled", LOGIN),
        (None, "I saw that this workspace is disabled", Fault.FAILED),
    ],
)
def test_claude_codes_errors_are_known_by_name_or_by_the_providers_words(error, text, fault):
    agent = registry.create_adapter("claude")
    message = {"type": "assistant", "error": error, "message": {"content": [], "model": "<synthetic>"}}
    result = {"type": "result", "is_error": True, "result": text}
    [finished] = [event for line in (message, result) for event in agent.read(json.dumps(line), False)]
    assert finished.fault is fault


@pytest.mark.parametrize(
    ("reason", "fault"),
    [("This key does not have access to model opus", Fault.FAILED), ("Request not allowed", LOGIN)],
)
def test_claude_code_calls_every_403_a_failed_login_but_one_about_a_model_is_the_tasks(reason, fault):
    agent = registry.create_adapter("claude")
    message = {"type": "assistant", "error": "authentication_failed", "message": {"content": []}}
    result = {"type": "result", "is_error": True, "result": f"API Error: 403 {reason}", "api_error_status": 403}
    [finished] = [event for line in (message, result) for event in agent.read(json.dumps(line), False)]
    assert finished.fault is fault
