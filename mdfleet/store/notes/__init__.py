"""What finished work leaves in `notes/`: agents' replies, an index of all notes, and search."""
