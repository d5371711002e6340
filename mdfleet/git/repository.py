"""The user's repository, as far as it can be read and added to without touching a checkout."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from mdfleet.errors import MdfleetError
from mdfleet.git import union
from mdfleet.git.batch import BatchProcess, line
from mdfleet.git.command import NO_HOOKS, OWN_IDENTITY, Git, GitError
from mdfleet.git.objects import Objects
from mdfleet.git.trees import Change, Trees
from mdfleet.model import globs
from mdfleet.system import files

CLAIM_TRAILER = "Mdfleet-Claim"
_PROSE = re.compile(r".*\.(?:md|rst|txt|adoc)|[A-Z_]+")  # as in CHANGELOG and AUTHORS
_MARKER = r"^(<{7}|>{7})( |$)"
_READ_AT_MOST = 1024**2


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: list[str]


@dataclass(frozen=True)
class Signature:
    """Each is a name, an address and a time, as a commit has them."""

    author: str
    committer: str


class Repository:
    """A piece of work is a commit whose first parent is its base: the work is the difference between the two."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.git = Git(self.root, NO_HOOKS)
        self._knows_user = False
        self._objects = Objects(self.root)
        self._trees = Trees(self._objects)
        self._refs = BatchProcess(self.root, "update-ref", "--stdin")
        # Several gates look at the same files, one after another.
        self.size, self.contents = lru_cache(1024)(self._size), lru_cache(8)(self._contents)

    @cached_property
    def common_dir(self) -> Path:
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def resolve(self, name: str) -> str | None:
        try:
            found = self._objects.find(name)
        except GitError:  # not even the repository is there
            return None
        return found.id if found else None

    def current_branch(self) -> str | None:
        ref = self.git.maybe("symbolic-ref", "--quiet", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def default_branch(self) -> str | None:
        """The main line: the one that `origin` starts a clone on, or else a branch with a usual name for that."""
        remote = self.git.maybe("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
        names = [remote.removeprefix("refs/remotes/origin/"), "main", "master", "trunk", "develop"]
        return next((name for name in names if self.resolve(f"refs/heads/{name}")), None)

    def require(self) -> None:
        if not (self.root / ".git").exists():
            raise MdfleetError(f"{self.root} is not the top of a git repository", "Correct `repo`.")

    def tip(self, branch: str) -> str:
        self.require()
        if not re.search(r"[~^:]|@\{", branch) and (commit := self.resolve(f"refs/heads/{branch}")):
            return commit
        if self.current_branch() == branch:
            fix = f'Run: git -C "{self.root}" commit --allow-empty -m "Initial commit"'
            raise MdfleetError(f"branch {branch} has no commits yet", fix)
        raise MdfleetError(f"{self.root} has no branch {branch}", "Create it, or correct `target`.")

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", commit, descendant) is not None

    def changes(self, old: str, new: str) -> list[Change]:
        return self._trees.changes(old, new)

    def _size(self, blob: str) -> int:
        found = self._objects.find(blob)
        if found is None:
            raise GitError(["cat-file", blob], f"The repository has no {blob}.")
        return found.size

    def _contents(self, blob: str) -> bytes:
        """Nothing, for one that is too large to be read in passing."""
        return self._objects.read(blob)[1] if self.size(blob) <= _READ_AT_MOST else b""

    def tree_with(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """A tree, or a commit's, with other contents in some of its files."""
        return self._trees.replace(tree, contents)

    def diff(self, old: str, new: str, *options: str) -> str:
        return self.git("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *(options or ["--patch"]), old, new)

    def conflict_markers(self, old: str, new: str) -> list[str]:
        """Files that gain a conflict marker. `=======` alone is a heading's underline, and does not count."""
        if not any(map(self._may_hold_marker, self.changes(old, new))):
            return []
        paths = self.git.fields("diff-tree", "-r", "-z", "-M", "--name-only", f"-G{_MARKER}", old, new)
        # git's own check knows the `conflict-marker-size` attribute, by which a fixture can hold markers.
        check = ("--literal-pathspecs", "diff-tree", "-r", "--check", old, new, "--")
        return [path for path in paths if "leftover conflict marker" in self.git.attempt(*check, path).out]

    def _may_hold_marker(self, change: Change) -> bool:
        if not change.is_blob:
            return False
        if self.size(change.blob) > _READ_AT_MOST:
            return True
        return bool(re.search(_MARKER.encode(), self.contents(change.blob), re.MULTILINE))

    def scratch_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit for mdfleet's own use, which needs neither identity nor signature."""
        who = f"{OWN_IDENTITY['GIT_AUTHOR_NAME']} <{OWN_IDENTITY['GIT_AUTHOR_EMAIL']}> {int(time.time())} +0000"
        return self._write_commit(tree, parents, message, Signature(who, who))

    def signature(self) -> Signature | None:
        """In whose name a commit is made now. None if the settings ask for more than names."""
        lines = self.git("var", "-l", env=self.missing_identity()).split("\n")
        values = {key: value for key, _, value in (text.partition("=") for text in lines)}
        if values.get("commit.gpgsign", "false") != "false" or "i18n.commitencoding" in values:
            return None
        return Signature(values["GIT_AUTHOR_IDENT"], values["GIT_COMMITTER_IDENT"])

    def commit(self, tree: str, parent: str, message: str, signature: Signature | None) -> str:
        """A commit that will land: in the user's name, and signed if they sign."""
        if signature:
            return self._write_commit(tree, [parent], message, signature)
        sign = ["-S"] if self.git.maybe("config", "--type=bool", "commit.gpgsign") == "true" else []
        return self.git("commit-tree", *sign, "-p", parent, tree, stdin=message, env=self.missing_identity())

    def _write_commit(self, tree: str, parents: Sequence[str], message: str, signature: Signature) -> str:
        links = dict.fromkeys(f"parent {self._objects.id(f'{parent}^{{commit}}')}" for parent in parents)
        head = [
            f"tree {self._objects.id(tree)}",
            *links,
            f"author {signature.author}",
            f"committer {signature.committer}",
        ]
        body = message.replace("\0", "").encode(errors="replace")
        return self._objects.write("commit", os.fsencode("\n".join(head)) + b"\n\n" + body)

    def missing_identity(self) -> dict[str, str]:
        """The variables that let a commit be made where git does not know the user."""
        self._knows_user = self._knows_user or bool(self.git.maybe("var", "GIT_COMMITTER_IDENT"))
        return {} if self._knows_user else OWN_IDENTITY

    def apply(self, work: str, onto: str, shared: Sequence[str] = ()) -> Merge:
        """`work` laid on `onto`, without a checkout. In `shared` files, lines added at one place are all kept."""
        base = self._objects.id(f"{work}^")
        if base == onto:
            return Merge(self._objects.id(f"{work}^{{tree}}"), [])
        if tree := self._trees.combine(base, onto, work):
            return Merge(tree, [])
        # Merging from the work's own base keeps commits that a rewritten target has dropped from coming back.
        ours = self.scratch_commit(f"{onto}^{{tree}}", [base], "target")
        args = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, work)
        result = self.git.attempt(*args)
        if result.code not in (0, 1) or not result.out:
            raise GitError(args, result.err)
        tree, *conflicts = filter(None, result.out.split("\0"))
        if result.code and not conflicts:
            return Merge(tree, ["(a renamed folder)"])
        left = []
        for path in conflicts:
            merged = self._union(path, base, onto, work) if globs.matches(shared, path) else None
            if merged is None:
                left.append(path)
            else:
                tree = self.tree_with(tree, {path: merged})
        return Merge(tree, left)

    def _union(self, path: str, base: str, onto: str, work: str) -> bytes | None:
        sides = [change for side in (onto, work) for change in self.changes(base, side) if change.path == path]
        if len(sides) < 2 or not all(side.mode.startswith("100") for side in sides):  # both must be plain files
            return None
        ours, theirs = (self._objects.read(side.blob)[1] for side in sides)
        if sides[0].old_blob:
            return union.merge(self._objects.read(sides[0].old_blob)[1], ours, theirs)
        if _PROSE.fullmatch(Path(path).name):  # two new programs, one after the other, are seldom one program
            return union.merge(union.common_start(ours, theirs), ours, theirs)
        return None

    def trailers(self, commits: str, key: str) -> dict[str, str]:
        """The lines that start with `key` in a range of commits' messages, each with the newest commit that has it."""
        log = ("log", "-z", "--reverse", "--no-show-signature", "--format=%H%n%B", "--fixed-strings", f"--grep={key}")
        messages = (entry.split("\n") for entry in self.git.fields(*log, commits))
        return {text: lines[0] for lines in messages for text in lines if text.startswith(key)}

    def holds(self, tip: str, commit: str) -> bool:
        """Whether `tip` has taken in `commit`: merged, rebased or squashed, and perhaps changed again since."""
        if self.is_ancestor(commit, tip):
            return True
        since = f"{commit}^..{tip}"
        if self.trailers(since, CLAIM_TRAILER).keys() & self.trailers(f"{commit}^!", CLAIM_TRAILER).keys():
            return True
        paths = [change.path for change in self.changes(f"{commit}^", commit)][:100]
        touching = self.git("--literal-pathspecs", "log", "--first-parent", "--format=%H %T", since, "--", *paths)
        pairs = [line.split() for line in touching.splitlines()]
        return any(self.apply(commit, candidate) == Merge(tree, []) for candidate, tree in pairs[:1] + pairs[:-50:-1])

    def set_ref(self, ref: str, commit: str) -> None:
        """Point one of our own refs. Only we write it, so a lock on it is one that a killed git left."""
        try:
            self._update_refs(f"update {ref} {commit}")
        except GitError:
            files.remove(self.common_dir / f"{ref}.lock")
            self.git("update-ref", ref, commit)

    def delete_ref(self, ref: str) -> None:
        """Without git where it is a plain file: killed, git would leave `packed-refs.lock` in the person's way."""
        loose = self.common_dir / ref
        with contextlib.suppress(OSError):
            loose.unlink()
        with contextlib.suppress(OSError):
            loose.parent.rmdir()
        if not self.resolve(ref):
            return
        with contextlib.suppress(GitError):
            self._update_refs(f"delete {ref}")

    def _update_refs(self, instruction: str) -> None:
        self._refs.ask(f"start\n{instruction}\ncommit\n", lambda output: (line(output), line(output)))


def ref_name(task_id: str) -> str:
    """A task's id as part of a ref. One that git would refuse is altered, and kept distinct."""
    safe = re.sub(r"[\s~^:?*\[\\]|\.\.|@\{|\.lock$|\.$|^[-.@]", "-", task_id)
    return safe if safe == task_id else f"{safe}-{files.digest(task_id.encode())[:4]}"
