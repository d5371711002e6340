"""Applying a task's saved work to a fresh checkout of the target."""

from __future__ import annotations

from mdfleet.errors import MdfleetError
from mdfleet.git.command import OWN_IDENTITY, Git, nul_separated
from mdfleet.git.merge import Merge


def cherry_pick(git: Git, work: str) -> list[str]:
    """Apply `work` to the index and the files. Return the files that are left with conflicts."""
    # In a fresh checkout, every modified file is a phantom change (see phantoms.py). Git refuses to overwrite a
    # modified file, but it does replace a missing file.
    modified = git.fields("ls-files", "-z", "--modified")
    phantoms = [path for path in modified if not (git.folder / path).is_dir()]
    for path in phantoms:
        (git.folder / path).unlink(missing_ok=True)
    args = ("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", "--mainline=1", work)
    result = git.attempt(*args, env=OWN_IDENTITY)
    if phantoms:
        missing = git.fields("ls-files", "-z", "--deleted")
        git.attempt("checkout-index", "--quiet", "-z", "--stdin", stdin=nul_separated(missing))
    conflicts = _unmerged_paths(git)
    if result.code and not conflicts:
        raise MdfleetError(f"the work could not be moved onto the target:\n{result.err}")
    return conflicts


def resolve_from(git: Git, conflicts: list[str], merge: Merge) -> list[str]:
    """Check out the conflicted files that `merge` was able to resolve. Return the remaining conflicts."""
    resolved = [path for path in conflicts if path not in merge.conflicts]
    if resolved:
        git.attempt("--literal-pathspecs", "checkout", merge.tree, "--", *resolved)
    return _unmerged_paths(git)


def _unmerged_paths(git: Git) -> list[str]:
    entries = git.fields("ls-files", "-z", "--unmerged")
    paths = [entry.partition("\t")[2] for entry in entries]
    return list(dict.fromkeys(paths))
