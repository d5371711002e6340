"""The operations on a queue, each written once for Python programs, the CLI, the dashboard and the phone.

`fleet.py` is the public facade. Each other module holds the operations on one topic, and the classes that they return.
The field names of those classes are public, because they are also the keys of the JSON.
"""

import logging

# Without a handler, Python would print mdfleet's warnings in a program that has not set up logging.
logging.getLogger("mdfleet").addHandler(logging.NullHandler())
