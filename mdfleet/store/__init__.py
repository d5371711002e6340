"""The queue on disk: its folders, the journal, the one function that moves a task, and the audit trail."""
