"""Starts processes inside bubblewrap. What they see there is decided in `sandbox/`."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.executors import environment, logins, own_program
from mdfleet.executors.protocol import Executor, OnLine, ProcessSpec
from mdfleet.git import config_file, sandbox_git
from mdfleet.git.config_file import Setting
from mdfleet.sandbox import login_sync, mounts, relay, replaced_logins, secrets, support
from mdfleet.sandbox.view import View
from mdfleet.system.process import NOT_FOUND, ProcessResult, RunningProcess

_NOT_EXECUTED = "bwrap: execvp "
_GLOBAL_CONFIG = "global-config"
# The user's own identity may be set for the checkout's git folder alone. An agent's commits never land as they are.
_DEFAULT_IDENTITY = (Setting("user.name", "mdfleet"), Setting("user.email", "mdfleet@localhost"))


@dataclass(frozen=True)
class SandboxExecutor:
    """The worktree must be using its private git folder whenever a process is started."""

    layout: Layout
    view: View
    outer: Executor  # This starts bubblewrap itself.

    def run(self, spec: ProcessSpec, on_line: OnLine, should_stop: Callable[[RunningProcess], bool]) -> ProcessResult:
        with self._wrapped(spec) as wrapped, tempfile.TemporaryFile(dir=self.view.worktree.sandbox) as status:
            program, *arguments = wrapped.argv
            argv = [program, "--json-status-fd", str(status.fileno()), *arguments]
            # Bubblewrap's child is the init process of the sandbox, and the command is the child of that.
            wrapped = replace(wrapped, argv=argv, pass_fds=[status.fileno()], wrappers=2)
            result = self._run_with_logins(wrapped, on_line, should_stop)
            status.seek(0)
            has_run = b'"exit-code"' in status.read()

        if has_run or result.stopped or result.timed_out or result.code < 0:
            return result
        if result.tail.startswith(_NOT_EXECUTED):
            message = f"could not start {result.tail.removeprefix(_NOT_EXECUTED).strip()} in the sandbox"
            return ProcessResult(NOT_FOUND, 0.0, message, started=False)
        raise support.explain_failure(self.layout.home, result.tail)

    def _run_with_logins(
        self, spec: ProcessSpec, on_line: OnLine, should_stop: Callable[[RunningProcess], bool]
    ) -> ProcessResult:
        with login_sync.following(spec.access.storage.logins) as sync_logins:

            def tick(running: RunningProcess) -> bool:
                sync_logins()
                return should_stop(running)

            return self.outer.run(spec, on_line, tick)

    def run_in_terminal(self, spec: ProcessSpec) -> None:
        """Ctrl-C is meant for the command. It would end bubblewrap, and with it the whole sandbox."""
        spec = replace(spec, argv=["/usr/bin/env", "--default-signal=INT,QUIT", *spec.argv])
        with self._wrapped(spec) as wrapped:
            argv = ["/usr/bin/env", "--ignore-signal=INT,QUIT", *wrapped.argv]
            self.outer.run_in_terminal(replace(wrapped, argv=argv))

    @contextlib.contextmanager
    def _wrapped(self, spec: ProcessSpec) -> Iterator[ProcessSpec]:
        """Yield the process that runs `spec` in the sandbox."""
        view, access = self.view, spec.access
        env = self._without_secrets(spec)
        git = view.worktree.sandbox_git
        with contextlib.ExitStack() as stack:
            git.hand_out()
            stack.callback(git.close)
            stack.callback(view.store.unlock_work_folders)
            program_mounts = []
            if access.run:
                env["GIT_CONFIG_GLOBAL"] = self._write_global_config(env)
                launcher = environment.write_launcher(self.layout)
                relay_env = {**environment.inheritable(), "MDFLEET_HOME": str(self.layout.home)}
                stack.enter_context(relay.serving(access.run, launcher, relay_env))
                program_mounts = own_program.mounts_for(launcher, view.writable_folders(env), view.worktree.sandbox)

            argv = [view.support.program, *support.OPTIONS]
            if not access.network:
                argv.append("--unshare-net")
            replaced = access.storage.replaced_logins
            links = stack.enter_context(replaced_logins.sharing(replaced, self.layout.home, view.support))
            to_hide = [path for path in logins.paths(view.settings) if path not in secrets.existing(replaced)]
            argv += mounts.arguments([*view.mounts(spec.argv, env, access, to_hide), *program_mounts, *links])
            argv += ["--chdir", str(view.project.checkout / spec.cwd.relative_to(view.worktree.path))]
            # Bubblewrap does not start in the worktree, where a relative LD_LIBRARY_PATH would find the task's files.
            yield replace(spec, argv=[*argv, "--", *spec.argv], cwd=Path("/"), env=env)

    def _without_secrets(self, spec: ProcessSpec) -> dict[str, str]:
        settings, access = self.view.settings, spec.access
        kept = {*access.variables, *secrets.named_variables([*settings.allow, *access.allow])}
        withheld = logins.variables(settings) - kept
        env = {name: value for name, value in spec.env.items() if name not in withheld}
        withheld = secrets.secret_variables(env) - kept
        if not access.sees_hidden:
            withheld |= secrets.named_variables(settings.hide)
        return {name: value for name, value in env.items() if name not in withheld}

    def _write_global_config(self, env: dict[str, str]) -> str:
        """Give an agent a file for `git config --global` that includes the user's. Return its path in the sandbox."""
        config = [*_DEFAULT_IDENTITY, *(Setting("include.path", path) for path in config_file.global_files(env))]
        file = self.view.worktree.sandbox_git.folder / _GLOBAL_CONFIG
        file.write_bytes(os.fsencode(config_file.render(config)))
        return str(sandbox_git.MOUNT_POINT / _GLOBAL_CONFIG)
