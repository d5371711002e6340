"""The check of merge_queue.py: it sleeps, and then fails if there is a bad file. Usage: sleeping_check.py LOG SECONDS

Each run writes a line to LOG when it starts, and another when it ends. A run that is cut short writes only the first.
"""

import os
import sys
import time


def main(log_path, seconds):
    # The benchmark creates the log when the measurement begins. A check that starts earlier waits to be stopped.
    if not os.path.exists(log_path):
        time.sleep(3600)

    names = sorted(os.listdir())
    tasks = [name for name in names if name.endswith(".task")]
    bad = [name.removesuffix(".bad") for name in names if name.endswith(".bad")]
    with open(log_path, "a", buffering=1) as log:
        log.write(f"{time.time()} start {os.getpid()} with {len(tasks)} tasks, bad: {' '.join(bad) or 'none'}\n")
        time.sleep(seconds)
        log.write(f"{time.time()} end {os.getpid()}\n")
    if bad:
        sys.exit(f"These tasks are bad: {' '.join(bad)}")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
