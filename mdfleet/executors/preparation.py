"""Prepares a worktree for commands: applies `copy` and `link`, isolates its environment, and runs `setup`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mdfleet.config.settings import Settings
from mdfleet.executors import environment
from mdfleet.executors.sandbox import SandboxExecutor
from mdfleet.executors.shell import Shell
from mdfleet.git import provision
from mdfleet.git.private_git import PrivateGit
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.isolation import RedirectingIsolation
from mdfleet.isolation.protocol import Isolation
from mdfleet.sandbox import project, users_install
from mdfleet.sandbox.isolation import SandboxIsolation
from mdfleet.sandbox.view import Access, View
from mdfleet.system import files
from mdfleet.system.process import ProcessResult


@dataclass(frozen=True)
class PreparedWorktree:
    shell: Shell  # This shell runs commands in the worktree's own environment, and in its sandbox if it has one.
    isolation: Isolation
    failed_setup: ProcessResult | None


def prepare_worktree(worktree: Worktree, settings: Settings, shell: Shell, strict: bool) -> PreparedWorktree:
    """Prepare the worktree, and run `setup` in `shell` if that is needed. `provision` explains `strict`."""
    private_git = PrivateGit(worktree)
    if strict:
        private_git.forget()
    shell = replace(shell, private_git=private_git)
    if settings.sandbox is True:
        return _prepare_sandboxed(worktree, settings, shell, strict)
    provision.clear_sandbox_leftovers(worktree)
    return _prepare_redirected(worktree, settings, shell, strict)


def _prepare_redirected(worktree: Worktree, settings: Settings, shell: Shell, strict: bool) -> PreparedWorktree:
    isolation = RedirectingIsolation(worktree, settings)
    shell = replace(shell, isolation=isolation)
    if not isolation.overlays.are_current:
        # `setup` must run again, because the packages that it installed are deleted along with the old overlay.
        worktree.update_slot(stamp="")

    def run_setup(command: str) -> ProcessResult:
        isolation.overlays.make(before_setup=True)
        return shell.run("setup", command)

    failed_setup = provision.provision(worktree, settings, run_setup, strict)
    isolation.overlays.make()
    return PreparedWorktree(shell, isolation, failed_setup)


def _prepare_sandboxed(worktree: Worktree, settings: Settings, shell: Shell, strict: bool) -> PreparedWorktree:
    view = View(shell.layout, worktree, settings, for_checks=strict)
    if not worktree.slot.sandboxed:  # The environments that were made for the worktree's real path would not work.
        provision.remove_generated(worktree)
    isolation = SandboxIsolation(view)
    executor = SandboxExecutor(shell.layout, view, shell.executor)
    shell = replace(shell, isolation=isolation, executor=executor, is_sandboxed=True)

    layers = view.layers(isolation.variables(environment.inheritable()))
    view.project.prepare()
    view.store.begin(layers)
    is_clean = not any(files.list_folder(layer.upper) for layer in layers)

    rewritten_copies: list[str] = []

    def run_setup(command: str) -> ProcessResult:
        view.store.before_setup(is_clean)
        copies = {path: files.signature(worktree.path / path) for path in worktree.slot.copied}
        if is_clean and users_install.fits(worktree, settings, layers):
            result = ProcessResult(0, 0.0, "")
        else:
            result = replace(shell, access=Access()).run("setup", command)
        rewritten_copies.extend(path for path in copies if copies[path] != files.signature(worktree.path / path))
        if result.ok and is_clean:
            view.store.keep_setup(layers)
        return result

    settings = replace(settings, link=view.project.link, copy=(*settings.copy, *view.project.symlinks))
    failed_setup = provision.provision(worktree, settings, run_setup, strict, project.LINKED)
    if rewritten_copies:  # Next time `copy` puts the user's version back, such as their build of an extension module.
        worktree.update_slot(stamp="")
    if strict:  # The folders have just been removed, along with all other ignored files.
        view.project.prepare()
    return PreparedWorktree(shell, isolation, failed_setup)
