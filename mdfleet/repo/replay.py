"""Applying a task's saved work to a fresh checkout of the target."""

from __future__ import annotations

from mdfleet.errors import MdfleetError
from mdfleet.repo.git import OWN_IDENTITY, Git, nul_separated

_PICK = ("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", "--mainline=1")


def pick(git: Git, work: str) -> list[str]:
    """Apply `work` to the index and the files. Returns the files that are left with conflicts."""
    # In a fresh checkout every modified file is a phantom. Git would not overwrite one, but it replaces a missing file.
    phantoms = git.fields("ls-files", "-z", "--modified")
    phantoms = [path for path in phantoms if not (git.folder / path).is_dir()]
    for path in phantoms:
        (git.folder / path).unlink(missing_ok=True)
    picked = git.attempt(*_PICK, work, env=OWN_IDENTITY)
    if phantoms:
        missing = git.fields("ls-files", "-z", "--deleted")
        git.attempt("checkout-index", "--quiet", "-z", "--stdin", stdin=nul_separated(missing))
    unmerged = git.fields("ls-files", "-z", "--unmerged")
    conflicts = list(dict.fromkeys(entry.partition("\t")[2] for entry in unmerged))
    if picked.code and not conflicts:
        raise MdfleetError(f"the work could not be moved onto the target:\n{picked.err}")
    return conflicts
