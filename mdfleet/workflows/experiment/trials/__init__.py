"""Starting trials, briefing them, and taking in their work."""
