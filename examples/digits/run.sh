#!/bin/sh
# Runs the digits experiment in a scratch repository: sh run.sh [NEW_FOLDER]
# `mdfleet`, and a `python` that has scikit-learn, must be on the PATH.
set -eu

command -v mdfleet > /dev/null || { echo "mdfleet is not on the PATH. Install it first." >&2; exit 1; }
python -c 'import sklearn' 2> /dev/null || { echo "This needs scikit-learn: pip install scikit-learn" >&2; exit 1; }

here=$(cd "$(dirname "$0")" && pwd)
folder=${1:-$(mktemp -d)}
[ ! -e "$folder/digits" ] || { echo "$folder/digits exists. Name a new folder." >&2; exit 1; }
mkdir -p "$folder/digits"
cd "$folder/digits"
export MDFLEET_HOME="${PWD%/*}/home"
export DIGITS_AGENT="$here/scripted_agent.py"
export OMP_NUM_THREADS=1  # Extra threads only slow down training on data this small.

cp "$here"/project/*.py .
echo __pycache__/ > .gitignore
git init --quiet --initial-branch=main
git config commit.gpgsign false
git add --all
git -c user.name=example -c user.email=example@localhost commit --quiet --message "Start with naive Bayes"

# The output is hidden unless init fails, because init warns about a missing check, which the next command sets.
output=$(mdfleet init 2>&1) || { echo "$output" >&2; exit 1; }
mdfleet config set agent=scripted 'agents.scripted.command=["sh", "-c", "python \"$DIGITS_AGENT\""]' \
    'check=python -m py_compile model.py' > /dev/null
cp "$here/digits.md" queue/todo/
echo "The agent is scripted. The training, the measurements and the verdicts are real."
mdfleet run --until-idle

echo
cat queue/notes/digits/report.md
echo
echo "The report, results.tsv and progress.svg are in $PWD/queue/notes/digits"
