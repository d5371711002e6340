#!/bin/sh
# The tests' reviewer: it runs the `REVIEW:` lines of the task that it reviews, and by default approves.
# The script gets $ROUND (1 for the task's first review run), $OUT and `await NAME`, as in agent.sh.
mkdir -p "$OUT/prompts"
echo "$MDFLEET_TASK" >> "$OUT/reviews"
ROUND=$(grep -cxF -- "$MDFLEET_TASK" "$OUT/reviews")
cat > "$OUT/prompts/$MDFLEET_TASK.review.$ROUND"

await() {
    touch "$OUT/$1.reached"
    while [ ! -e "$OUT/$1.open" ]; do sleep 0.03; done
}

set -e
script=$(sed -n 's/^REVIEW: //p' "$MDFLEET_RUN/TASK.md")
eval "${script:-mdfleet approve Fine}"
