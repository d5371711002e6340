"""The user's repository: reading its refs and objects, and adding commits and refs without touching a checkout."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.git import index, loose
from mdfleet.git.command import NO_HOOKS, OWN_IDENTITY, OWN_SIGNATURE, Git, GitError, GitNotFound
from mdfleet.git.config_file import SettingsCache
from mdfleet.git.merge import Merge, apply_work
from mdfleet.git.packed_refs import PackedRefs
from mdfleet.git.remote import remote_branch
from mdfleet.git.remote_target import RemoteTarget
from mdfleet.git.tree_diff import NeedsGit, TreeDiff
from mdfleet.git.trees import Change
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.git.object_reader import ObjectReader

CLAIM_TRAILER = "Mdfleet-Claim"
_CONFLICT_MARKER = r"^(<{7}|>{7})( |$)"
_FULL_ID = re.compile("[0-9a-f]{40,}")
_MAX_SCANNED_BYTES = 1024**2
# Git labels a message with the configured encoding but does not convert it, and mdfleet's messages are UTF-8.
_COMMIT_TREE = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree")


class Repository:
    """A git repository. It is safe to share between threads.

    A piece of work is a commit whose first parent is its base. The work is the difference between the two commits.
    """

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.git = Git(self.root, NO_HOOKS)
        self.git_settings = SettingsCache()
        self._has_identity = False
        self.remote_targets: dict[str, RemoteTarget] = {}  # those that this process has used, by name
        # Several gates look at the same files, and each task in a batch walks the same commits.
        self.size = lru_cache(1024)(self._size)
        self.contents = lru_cache(8)(self._contents)
        self.sole_parent = lru_cache(1024)(self._sole_parent)
        self._signatures_at = lru_cache(1)(self._ask_for_signatures)
        self._tree_of_id = lru_cache(1024)(lambda object_id: self.object_id(f"{object_id}^{{tree}}"))

    @cached_property
    def common_dir(self) -> Path:
        """The git folder that all of the repository's worktrees share."""
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir"))

    @cached_property
    def _objects(self) -> ObjectReader:
        try:
            from mdfleet.git.object_reader import ObjectReader
        except ImportError as error:  # GitPython refuses to be imported if git is missing.
            raise GitNotFound from error
        return ObjectReader(self.root)

    @cached_property
    def _tree_diff(self) -> TreeDiff:
        return TreeDiff(self.git, self._objects)

    def require(self) -> None:
        if not (self.root / ".git").exists():
            raise MdfleetError(f"{self.root} is not the top of a git repository", "Correct `repo`.")

    def object_id(self, name: str) -> str:
        """Return the id for any name that `git rev-parse` accepts. Raise GitError if there is no such object."""
        object_id, _, _ = self._objects.header(name)
        return object_id

    def resolve(self, name: str) -> str | None:
        """Like `object_id`, but return None if the object, or the whole repository, is missing."""
        try:
            return self.object_id(name)
        except GitError:
            return None

    def read_blob(self, blob: str) -> bytes:
        return self._objects.read(blob)

    def _size(self, blob: str) -> int:
        _, _, size = self._objects.header(blob)
        return size

    def _contents(self, blob: str) -> bytes:
        """Return a blob's contents, or no bytes if the blob is too large to scan."""
        if self.size(blob) > _MAX_SCANNED_BYTES:
            return b""
        return self.read_blob(blob)

    def text(self, blob: str) -> str:
        """Return a blob as text to scan. It is empty if the blob is too large."""
        return self.contents(blob).decode("utf-8-sig", errors="replace")

    def _sole_parent(self, commit_id: str) -> str | None:
        """Return a commit's parent, or None for a merge or a root commit."""
        if self.resolve(f"{commit_id}^2"):
            return None
        return self.resolve(f"{commit_id}^")

    def current_branch(self) -> str | None:
        ref = self.git.maybe("symbolic-ref", "--quiet", "HEAD")
        if not ref:
            return None
        return ref.removeprefix("refs/heads/")

    def default_branch(self) -> str | None:
        """Return the default branch of `origin`, or else a branch with a usual name for the main line."""
        remote_head = self.git.maybe("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
        for name in (remote_head.removeprefix("refs/remotes/origin/"), "main", "master", "trunk", "develop"):
            if self.resolve(f"refs/heads/{name}"):
                return name
        return None

    def remote_target(self, branch: str) -> RemoteTarget | None:
        """Return the remote's branch that a target such as `origin/main` names, or None for a local branch."""
        if branch not in self.remote_targets:
            remote = remote_branch(self, branch)
            if remote:
                self.remote_targets.setdefault(branch, RemoteTarget(remote))  # Another thread may have been quicker.
        return self.remote_targets.get(branch)

    def ref_of(self, branch: str) -> str:
        """Return the ref that has a target's tip."""
        remote = self.remote_target(branch)
        if remote:
            return remote.branch.ref
        return f"refs/heads/{branch}"

    def find_tip(self, branch: str) -> str | None:
        """Like `tip`, but return None if there is no such branch."""
        remote = self.remote_target(branch)
        if remote:
            return remote.branch.last_known()
        return self.resolve(f"refs/heads/{branch}")

    def fetch(self, branch: str) -> None:
        """Bring the tip of a remote target up to date, if the remote can be reached. This may take a minute."""
        remote = self.remote_target(branch)
        if remote:
            remote.try_refresh()

    def require_branch(self, branch: str) -> str:
        """Like `tip`, but first fetch a remote target of which no tip is known."""
        if not self.find_tip(branch):
            self.fetch(branch)
        return self.tip(branch)

    def tip(self, branch: str) -> str:
        """Return a branch's commit, or raise an error that says how to get the branch. This never fetches."""
        self.require()
        remote = self.remote_target(branch)
        if remote:
            return remote.tip()
        has_revision_syntax = re.search(r"[~^:]|@\{", branch)
        if not has_revision_syntax:
            commit = self.resolve(f"refs/heads/{branch}")
            if commit:
                return commit
        if self.current_branch() == branch:
            fix = f'Run: git -C "{self.root}" commit --allow-empty -m "Initial commit"'
            raise MdfleetError(f"branch {branch} has no commits yet", fix)
        raise MdfleetError(f"{self.root} has no branch {branch}", "Create it, or correct `target`.")

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", commit, descendant) is not None

    def changes(self, old: str, new: str) -> list[Change]:
        """List what differs between two trees or commits, including modes. A rename is a deletion and an addition."""
        return list(self._tree_diff.changes(self._tree_of(old), self._tree_of(new)))

    def merge_apart(self, base: str, ours: str, theirs: str) -> str | None:
        """Return the merged tree if the two sides changed different files, and None if it takes git to tell."""
        try:
            return self._tree_diff.merge_apart(self.common_dir, *map(self._tree_of, (base, ours, theirs)))
        except (NeedsGit, OSError):
            return None

    def _tree_of(self, name: str) -> str:
        if _FULL_ID.fullmatch(name):
            return self._tree_of_id(name)
        return self.object_id(f"{name}^{{tree}}")

    def diff(self, old: str, new: str, *options: str) -> str:
        """Return a diff for display. Without `options` it is a patch."""
        options = options or ("--patch",)
        return self.git("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *options, old, new)

    def conflict_markers(self, old: str, new: str) -> list[str]:
        """List the files that gain a conflict marker. `=======` alone underlines a heading, and does not count."""
        if not any(self._may_have_marker(change) for change in self.changes(old, new)):
            return []
        paths = self.git.fields("diff-tree", "-r", "-z", "-M", "--name-only", f"-G{_CONFLICT_MARKER}", old, new)
        # Git's own check obeys the `conflict-marker-size` attribute, which lets a test fixture contain markers.
        check = ("--literal-pathspecs", "diff-tree", "-r", "--check", old, new, "--")
        return [path for path in paths if "leftover conflict marker" in self.git.attempt(*check, path).out]

    def _may_have_marker(self, change: Change) -> bool:
        if not change.is_blob:
            return False
        if self.size(change.blob) > _MAX_SCANNED_BYTES:
            return True
        return bool(re.search(_CONFLICT_MARKER.encode(), self.contents(change.blob), re.MULTILINE))

    def trailers(self, commits: str, key: str) -> dict[str, str]:
        """Map each message line that starts with `key`, in a range of commits, to the newest commit that has it."""
        log = ("log", "-z", "--reverse", "--no-show-signature", "--format=%H%n%B", "--fixed-strings", f"--grep={key}")
        found = {}
        for entry in self.git.fields(*log, commits):
            commit, *lines = entry.split("\n")
            for line in lines:
                if line.startswith(key):
                    found[line] = commit
        return found

    def is_changed_by_a_task(self, path: str, branch: str, since: str) -> bool:
        """Whether a task's commit on a target, after the commit `since`, changes the path."""
        by_a_task = f"--grep=^{CLAIM_TRAILER}: "
        commits = f"{since}..{self.ref_of(branch)}"
        return bool(self.git.maybe("--literal-pathspecs", "rev-list", "-1", by_a_task, commits, "--", path))

    def contains_work(self, tip: str, commit: str) -> bool:
        """Whether `commit` was merged, rebased or squashed into `tip`, even if its files have changed again since."""
        if self.is_ancestor(commit, tip):
            return True
        merged_target = self.resolve(f"{commit}^2")
        if merged_target:  # A task's branch has merged the target, whose own changes are no part of the work.
            message = self.git("log", "-1", "--no-show-signature", "--format=%B", commit)
            commit = self.scratch_commit(f"{commit}^{{tree}}", [merged_target], message)
        since = f"{commit}^..{tip}"
        claims = self.trailers(f"{commit}^!", CLAIM_TRAILER)
        if claims.keys() & self.trailers(since, CLAIM_TRAILER).keys():
            return True
        # A commit contains the work if applying the work to it changes nothing. The newest commit that touches the
        # work's files is tried first, and then the oldest ones.
        paths = [change.path for change in self.changes(f"{commit}^", commit)][:100]
        log = self.git("--literal-pathspecs", "log", "--first-parent", "--format=%H %T", since, "--", *paths)
        newest_first = log.splitlines()
        oldest_first = newest_first[::-1]
        for line in newest_first[:1] + oldest_first[:49]:
            candidate, tree = line.split()
            if self.apply(commit, candidate) == Merge(tree, []):
                return True
        return False

    def apply(self, work: str, onto: str, shared: Sequence[str] = ()) -> Merge:
        return apply_work(self, work, onto, shared)

    def tree_with(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """Write a copy of a tree, or of a commit's tree, in which some existing files have new contents."""
        return index.replace_files(self.git, tree, contents)

    def scratch_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """Make a commit for mdfleet's own use, which needs neither the user's identity nor a signature."""
        signature = f"{OWN_SIGNATURE} {int(time.time())} +0000"
        return self._write_commit(tree, parents, (signature, signature), message)

    def commit(self, tree: str, parent: str, message: str, sign: bool, merged: str | None = None) -> str:
        """Make a commit that will land. It is in the user's name. `merged` is the second parent of a merge."""
        parents = [parent, merged] if merged else [parent]
        if not sign:
            return self._write_commit(tree, parents, self._signatures_at(int(time.time())), message)
        args = [*_COMMIT_TREE, "-S"]
        for commit in parents:
            args += ["-p", commit]
        return self._run_with_retry(*args, tree, stdin=_clean_message(message), env=self.missing_identity())

    def _ask_for_signatures(self, _second: int) -> tuple[str, str]:
        """Return the author and the committer, each with the date. The commits of one second share the answer."""
        env = self.missing_identity()
        author = self._run_with_retry("var", "GIT_AUTHOR_IDENT", env=env)
        return author, self._run_with_retry("var", "GIT_COMMITTER_IDENT", env=env)

    def _write_commit(self, tree: str, parents: Sequence[str], signatures: tuple[str, str], message: str) -> str:
        tree = self.object_id(tree)
        parent_ids = dict.fromkeys(self.object_id(parent) for parent in parents)
        author, committer = signatures
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parent_ids)]
        lines += [f"author {author}", f"committer {committer}", "", _clean_message(message)]
        text = "\n".join(lines)
        try:
            return loose.write_object(self.common_dir, "commit", os.fsencode(text), tree)
        except OSError:  # A `git gc` may have removed a folder. For any other cause, git has the better message.
            return self._run_with_retry("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)

    def signs_commits(self) -> bool:
        return self.git.maybe("config", "--type=bool", "commit.gpgsign") == "true"

    def missing_identity(self) -> dict[str, str]:
        """Return the variables that let git commit if the user has configured no identity, and otherwise none."""
        if not self._has_identity:
            self._has_identity = bool(self.git.maybe("var", "GIT_COMMITTER_IDENT"))
        return {} if self._has_identity else OWN_IDENTITY

    def set_ref(self, ref: str, commit: str) -> None:
        """Point one of mdfleet's own refs at a commit."""
        with contextlib.suppress(OSError):
            loose.write_ref(self.common_dir, ref, self.object_id(commit))
            return
        try:
            self._run_with_retry("update-ref", ref, commit)
        except GitError:
            # Only mdfleet writes this ref, so any lock on the ref was left by a git that was killed.
            files.remove(self.common_dir / f"{ref}.lock")
            self.git("update-ref", ref, commit)

    def delete_ref(self, ref: str) -> None:
        # A loose ref is deleted without git, because a killed git would leave `packed-refs.lock` in the user's way.
        file = self.common_dir / ref
        with contextlib.suppress(OSError):
            files.remove(self.common_dir / f"{ref}.lock")  # A write that was killed leaves this.
            file.unlink()
        with contextlib.suppress(OSError):
            file.parent.rmdir()
        packed = PackedRefs(self.git, self.common_dir)
        packed.recover()
        # A packed copy of the ref may name a commit that has been pruned, and would make the user's `git gc` fail.
        if self.resolve(ref) or packed.has(ref):
            packed.delete(ref)

    def _run_with_retry(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """Run a command that is safe to repeat, and repeat it once if git is killed."""
        try:
            return self.git(*args, stdin=stdin, env=env)
        except ProcessKilled:
            return self.git(*args, stdin=stdin, env=env)


def ref_name(task_id: str) -> str:
    """Turn a task's id into part of a ref. An id that git would refuse is altered, and stays distinct from others."""
    safe = re.sub(r"[\s~^:?*\[\\]|\.\.|@\{|\.lock$|\.$|^[-.@]", "-", task_id)
    if safe == task_id:
        return safe
    return f"{safe}-{files.digest(task_id.encode())[:4]}"


def _clean_message(message: str) -> str:
    """Prepare a message so that git gets it as UTF-8 in any locale, without NUL characters or invalid Unicode."""
    return os.fsdecode(message.replace("\0", "").encode(errors="replace"))
