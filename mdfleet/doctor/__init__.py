"""`mdfleet doctor`: find what would stop a fleet from working, or waste its tokens. Nothing here starts a model.

Each topic of the report is one module with a `findings` function. `diagnostics.py` runs them in order.
"""
