"""One module for each command, named after it. A command's docstring is its help.

`mdfleet --help` and the shell's completion import all of these modules, so each imports heavy code only when it runs.
"""
