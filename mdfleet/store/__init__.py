"""The queue on disk: its folders, the journal, the board that moves tasks between the folders, and the audit trail."""
