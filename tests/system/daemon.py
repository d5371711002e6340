"""Becomes a daemon as redis-server does, and writes its id to the file that the argument names."""

import os
import sys

if os.fork():
    sys.exit()
os.setsid()
if os.fork():
    sys.exit()
os.chdir("/")
for number in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), number)
# A new title overwrites the environment. An exec with an empty one looks the same from outside.
os.execve("/bin/sh", ["sh", "-c", 'echo $$ > "$0"; exec sleep 600', sys.argv[1]], {})
