"""Specs: a request is planned in a series of documents, split into tasks, and verified once they have landed."""
