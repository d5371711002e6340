"""Sends questions and notices to the user's phone and takes the answers back, without opening a port."""
