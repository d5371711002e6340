"""What the file of a blocked task tells the user to do."""

from __future__ import annotations

from mdfleet.model.states import Block

HINTS = {
    Block.QUESTION: "Type your answer below and save.",
    Block.PAUSED: "To resume it, type anything below and save, or move this file to todo/.",
    Block.FAILED: "To try again, type advice below and save, or move this file to todo/. To give up, delete it.",
    Block.PLAN: "Type yes below and save to let the work begin. Anything else goes to the agent as feedback.",
    Block.REVIEW: "Type yes below and save to land this. Anything else goes to the agent as feedback.",
    Block.LANDING: "Type yes below and save to try landing it again. Anything else goes to the agent.",
    Block.DECISION: "Type your answer below and save.",
    Block.BUDGET: "Type a new budget below, like $10 or 2M, or raise `budget` here or in the settings.",
    Block.ECHO: "Type yes below and save to run it again, or no to drop this copy.",
    Block.BROKEN: "Fix it and save: the task goes back to todo/ by itself.",
}
