"""Work that looks like an accidental commit goes back to the agent, and then to the user."""

import pytest

from mdfleet.config.settings import Settings
from mdfleet.git.repository import Repository
from mdfleet.landing.gates.accidents import Inspection

KEY = "printf -- '-----BEGIN OPENSSH PRIVATE %s-----\\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAE\\n' KEY"
INITIAL_FILES = {f"src/{number}.py": f"{number}\n" for number in range(12)} | {
    "vendor/node_modules/old.js": "",
    ".env.test": "",
}


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("echo A=1 | tee .env src/.env.production prod.env", [".env", "prod.env", "src/.env.production"]),
        ("echo A=1 | tee .env.example .env.test vite.env.ts .envrc", []),
        (f"{KEY} > deploy; {KEY} >> src/1.py; echo x > id_rsa; echo x > id_rsa.pub", ["deploy", "id_rsa", "src/1.py"]),
        ("echo 'if line == \"-----BEGIN RSA PRIVATE KEY-----\":' > src/parse.py", []),
        ("mkdir -p e/lib/site-packages w/node_modules/a; touch e/pyvenv.cfg e/lib/site-packages/a w/node_modules/a/b",
         ["e/", "w/node_modules/"]),
        ("echo x > vendor/node_modules/new.js", []),
        ('ln -s "$PWD/src" absolute; ln -s src inside; ln -s /usr/bin/env system', ["absolute"]),
        ("git rm -rq .; echo x > new", ["a deleted tree"]),
        ("git rm -rq src", ["a deleted tree"]),
        ("git mv src lib", []),
        ("git rm -q src/1.py src/2.py", []),
        ("head -c 3000 /dev/zero > big; head -c 900 /dev/zero > small", ["big"]),
        ("for n in 1 2 3 4 5 6; do echo new $n > $n; done", ["many new files"]),
    ],
)  # fmt: skip
def test_what_counts_as_an_accident(bare, script, names):
    bare.make_repo(INITIAL_FILES)
    bare.call("sh", "-ec", f"{script}; git add -A")
    repo = Repository(bare.repo)
    inspection = Inspection(repo, "HEAD", repo.changes("HEAD", bare.git("write-tree")))
    found = inspection.accidents(Settings(max_file_size=1024, max_new_files=5), None)
    assert sorted(accident.name for accident in found) == names


def test_work_lands_at_no_cost_in_attempts_once_the_agent_removes_the_file(fleet):
    fleet.configure(attempts=1)
    fleet.drop("work", "echo x > work.txt; if [ $RUN = 1 ]; then echo A=1 > .env; else rm .env; fi")
    fleet.run()
    assert "`.env`: an environment file" in fleet.prompt("work", 2)
    assert fleet.git("ls-files").split() == ["README.md", "work.txt"]


@pytest.mark.slow
def test_if_the_agent_keeps_the_file_the_user_can_approve_it(fleet):
    fleet.configure(max_file_size="1KB")
    fleet.drop("work", "head -c 3000 /dev/zero > model.bin")
    fleet.run(code=3)
    assert "model.bin (3 KB, and max_file_size is 1 KB)" in fleet.task("work")["question"]
    assert fleet.landed() == []

    fleet.cli("answer", "work", "yes")
    fleet.run()
    assert (fleet.landed(), fleet.runs()) == (["work"], ["work", "work"])


def test_without_limits_a_large_file_lands_and_the_evidence_says_so(fleet):
    fleet.drop("work", "head -c 11000000 /dev/zero > model.bin")
    fleet.run()
    assert "- Large files: `model.bin`" in fleet.file("work", "done").read_text()


def test_the_evidence_names_new_files_that_git_ignores(fleet):
    fleet.commit({".gitignore": "lib/\ndist/\n"})
    fleet.drop("work", "mkdir -p app/lib dist; touch app/main.js app/lib/util.js dist/bundle.js")
    fleet.run()
    assert "- Left out, since git ignores them: `app/lib/util.js`\n" in fleet.text("work")
