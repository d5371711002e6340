"""Finding what would keep a fleet from working, or waste its tokens. Nothing here starts a model."""
