"""A sandboxed conversation is stored in its task's run folder. It is kept for a while after that, for a follow-up."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from pathlib import Path

from mdfleet.agents import registry
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model.record import Conversation
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files

KEPT_SECONDS = 30 * 24 * 3600
_keeping = threading.Lock()  # The cleanup and a follow-up may come to one run folder at the same time.


def keep(layout: Layout, folder: RunFolder, conversation: Conversation) -> None:
    """Take the conversation out of a run folder that is about to be deleted."""
    agent = load_config(layout).settings.agents.get(conversation.agent or "")
    if not conversation.id or agent is None:
        return
    kept = _folder(layout) / folder.task_id
    with _keeping, contextlib.suppress(OSError):  # The follow-up then begins a fresh conversation.
        scratch = folder.scratch
        if scratch.is_symlink() or not registry.create_adapter(agent.type).is_with_task(conversation.id, scratch):
            return
        kept.parent.mkdir(mode=0o700, exist_ok=True)
        files.remove(kept)
        os.utime(scratch)
        scratch.rename(kept)


def restore(layout: Layout, folder: RunFolder, conversation: Conversation) -> None:
    """Put the conversation into the run folder of a follow-up that has had no run yet."""
    for earlier in RunFolder.all(layout):  # The cleanup may not have come to the last one yet.
        if earlier.task_id == folder.task_id and earlier.path != folder.path:
            keep(layout, earlier, conversation)
    with contextlib.suppress(OSError):
        (_folder(layout) / folder.task_id).replace(folder.scratch)


def prune(layout: Layout) -> None:
    for name in files.list_folder(_folder(layout)):
        path = _folder(layout) / name
        with contextlib.suppress(OSError):
            if path.lstat().st_mtime < time.time() - KEPT_SECONDS:
                files.remove(path)


def _folder(layout: Layout) -> Path:
    return layout.state_dir / "conversations"
