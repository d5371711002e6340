"""What finished work leaves in `notes/`: replies, the index that leads to them, and search."""
