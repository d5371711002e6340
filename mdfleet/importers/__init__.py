"""`mdfleet import`: bring in work from other tools.

`formats.py` picks a reader for each source. A reader gives plain items, and `writer.py` files them as tasks.
"""
