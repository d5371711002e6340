#!/bin/sh
# Runs the digits experiment for two nights, in a scratch repository: sh run.sh [NEW_FOLDER]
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
printf '%s\n' __pycache__/ outputs/ > .gitignore
git init --quiet --initial-branch=main
git config commit.gpgsign false
git add --all
git -c user.name=example -c user.email=example@localhost commit --quiet --message "Start with naive Bayes"

# The output is hidden unless init fails, because init warns about a missing check, which the next command sets.
output=$(mdfleet init 2>&1) || { echo "$output" >&2; exit 1; }
mdfleet config set agent=scripted 'agents.scripted.command=["sh", "-c", "python \"$DIGITS_AGENT\""]' \
    'check=python -m py_compile model.py' > /dev/null

run_a_night() {
    mdfleet run --until-idle || [ $? = 3 ]  # The code 3 means that a task waits for an answer.
    if [ -e queue/blocked/digits.md ] && grep -q 'Land it all the same?' queue/blocked/digits.md; then
        echo "mdfleet doubts the gain, and asks. This script answers yes; the report keeps the interval as it is."
        mdfleet answer digits yes 2>&1
        mdfleet run --until-idle
    fi
    [ -e queue/done/digits.md ] || { mdfleet status >&2; exit 1; }
}

echo "The agent is scripted. The training, the measurements and the verdicts are real."
echo "The first night has 24 measurements."
cp "$here/digits.md" queue/todo/
run_a_night

echo
echo "For the second night, the limit is raised to 48 and the file is moved back."
sed 's/^measurements: 24$/measurements: 48/' queue/done/digits.md > raised.md
mv raised.md queue/done/digits.md
mv queue/done/digits.md queue/todo/
run_a_night

echo
cat queue/notes/digits/report.md
echo
checkpoint=$(echo "$MDFLEET_HOME"/queues/*/artifacts/digits/best/outputs/model.pkl)
echo "Loading $checkpoint, and testing it on the held-out images:"
python eval.py --test "$checkpoint"
echo
echo "The report, results.tsv and progress.svg are in $PWD/queue/notes/digits"
