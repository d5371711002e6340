"""One run of one agent: preparing it, following it, and deciding what its end leads to."""
