"""The context window that is assumed until Claude Code reports it."""

import pytest

from mdfleet.agents.claude_usage import ClaudeUsage

SMALL = [
    "claude-3-7-sonnet-20250219",
    "claude-sonnet-4-20250514",
    "claude-opus-4@20250514",
    "claude-opus-4-6",
    "us.anthropic.claude-haiku-4-5-20251001-v1:0",
]
LARGE = ["claude-opus-4-7", "claude-opus-4-8", "claude-opus-4-10", "claude-sonnet-4-6[1m]", "claude-new-30", "glm-5"]


@pytest.mark.parametrize("model", SMALL + LARGE)
def test_only_models_known_to_have_a_small_window_get_one(model):
    usage = ClaudeUsage()
    usage.set_model(model)
    assert usage.total().window == (200_000 if model in SMALL else 1_000_000)
