"""Bringing in work from other tools: a reader for each format gives plain items, and one writer files them."""
