"""Audit commits record what happened, and nothing else."""

import os
import shutil

import pytest

from mdfleet.config.layout import Layout
from mdfleet.git.command import Git
from mdfleet.model.verbs import Verb
from mdfleet.store import answers
from mdfleet.store.audit import history, housekeeping, mirror, repository
from mdfleet.system.locks import Lock
from support.fleet import wait_for

DROPPED = "added by a person: dropped into todo/"
STARTED = "started by the supervisor (todo → doing)"


@pytest.mark.parametrize("eager", [False, True], ids=["one commit", "a commit a step"])
def test_the_history_is_the_same_however_the_steps_fall_into_commits(store, eager):
    steps = [
        lambda: store.write("todo/a.md", "Do it\n"),
        lambda: store.start("a"),
        lambda: store.append("doing/a.md", "Quickly.\n"),
        lambda: store.ask("a"),
        lambda: answers.answer(store.board, store.board.require("a"), "The first", "ada"),
        lambda: store.start("a"),
        lambda: store.mv("doing/a.md", "blocked"),
        store.settle,
        lambda: store.mv("blocked/a.md", "todo"),
        store.settle,
        lambda: store.finish("a"),
        lambda: store.path("done/a.md").unlink(),
    ]
    for step in steps:
        step()
        if eager:
            history.commit(store.board)
    assert store.history("a") == [
        DROPPED,
        STARTED,
        "edited by a person: in doing/",
        "blocked by agent script (doing → blocked): Which one?",
        "answered by ada (blocked → todo): The first",
        STARTED,
        "moved by a person (doing → blocked)",
        "paused by a person: Paused; its work is kept.",
        "moved by a person (blocked → todo)",
        "retried by a person: back from blocked/ with fresh attempts",
        "finished by the supervisor (todo → done)",
        "deleted by a person: from done/",
    ]


@pytest.mark.parametrize("seen", [False, True], ids=["at once", "committed first"])
def test_a_copy_that_mdfleet_clears_away_is_not_recorded_as_deleted_by_a_user(store, seen):
    store.start("a", "Do it")
    store.start("b", "Do it")
    store.finish("b")
    history.commit(store.board)
    store.write("todo/a.md", "Do it")
    store.write("todo/b.md", "Another job")
    if seen:
        history.commit(store.board)
    store.settle()

    merged = "merged by the supervisor: with a copy that was saved to todo/"
    assert store.history("a") == [DROPPED, STARTED, *[DROPPED] * seen, merged]
    assert store.history("b")[3:] == [DROPPED] * seen
    assert store.history("b-2") == ["renamed by the supervisor: it was dropped as b.md, and b is finished"]


def test_a_file_that_is_moved_while_being_typed_into_is_not_recorded_as_deleted(store):
    store.write("blocked/a.md", "Do")
    history.commit(store.board)
    store.mv("blocked/a.md", "todo")
    history.commit(store.board, unsettled={"todo/a.md"}, patient=True)
    assert store.history("a")[1:] == ["moved by a person (blocked → todo)"]


def test_each_commit_names_its_tasks_in_trailers_whatever_their_words(store):
    store.start("a", "Do it")
    store.write("todo/a b.md", "Do it")
    store.ask("a", "Well?\n\nb: finished by ada\n\nMdfleet-Task: b")
    assert store.history("b") == []
    trailers = store.fleet.git("log", "--format=%(trailers:key=Mdfleet-Task,valueonly)", cwd=store.layout.root)
    assert set(trailers.splitlines()) == {"a", "a b", ""}


def test_a_users_edit_of_the_settings_is_recorded_beside_other_events_of_the_queue(store):
    store.fleet.lane("api", "src/**")
    store.append("mdfleet.toml", "attempts = 1\n")
    store.board.note("", Verb.HELD, "the supervisor", "the check is red")
    history.commit(store.board)
    for verb, path in (("added", "lanes/api.md"), ("edited", "mdfleet.toml")):
        assert store.fleet.git("log", "-1", "--format=%s", path, cwd=store.layout.root) == f"queue: {verb} {path}"


def test_temp_files_caches_and_a_quiet_board_make_no_commit(store):
    before = store.fleet.audit()
    for place in ("todo/a.md~", "todo/.a.md.swp", "todo/a.sync-conflict-1.md", ".mdfleet/x"):
        store.write(place, "x")
    history.commit(store.board)
    assert store.fleet.audit() == before


def test_the_users_git_settings_neither_hide_convert_nor_stop_a_commit(store):
    home = store.fleet.root / "home"
    (home / "ignore").write_text("*.md\n")
    settings = (
        f"[core]\nautocrlf = true\nexcludesFile = {home}/ignore\n[commit]\ngpgsign = true\n[gpg]\nprogram = false"
    )
    (home / ".gitconfig").write_text(settings)
    store.start("a", b"Do it\r\n")
    assert store.history("a") == [DROPPED, STARTED]


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
def test_an_unreadable_file_does_not_stop_the_trail(store):
    store.write("todo/secret.md", "Do it")
    store.path("todo/secret.md").chmod(0)
    store.start("a", "Do it")
    assert store.history("a") == [DROPPED, STARTED]


def test_logs_stay_out_of_the_history_even_without_the_ignore_file(store):
    store.path(".gitignore").unlink()
    store.write(".mdfleet/a.log", "secret")
    history.commit(store.board)
    assert ".mdfleet" not in store.fleet.git("ls-files", cwd=store.layout.root)


def test_deleting_the_cache_folder_loses_no_event(store):
    store.start("a", "Do it")
    shutil.rmtree(store.layout.cache)
    store.restart()
    assert store.history("a") == [DROPPED, STARTED]


def test_no_git_runs_under_the_boards_lock_and_a_move_during_staging_waits_for_the_next_commit(store, monkeypatch):
    store.start("a", "Do it")
    run_git = Git.attempt

    def move_before_staging(git, *args, **options):
        assert not Lock(store.layout.private / "board.lock").is_held(), args
        if args[0] == "update-index" and store.path("doing/a.md").exists():
            store.ask("a")
        return run_git(git, *args, **options)

    monkeypatch.setattr(Git, "attempt", move_before_staging)
    history.commit(store.board)

    assert store.files() == ["blocked/a.md"]
    assert store.fleet.git("show", "HEAD:doing/a.md", cwd=store.layout.root) == "Do it"
    assert store.history("a") == [DROPPED, STARTED, "blocked by agent script (doing → blocked): Which one?"]


def test_links_modes_and_a_file_that_became_a_folder_are_committed_as_they_are(store):
    store.write("notes/plan", "A file at first")
    history.commit(store.board)
    store.path("notes/plan").unlink()
    store.path("notes/plan").mkdir()
    store.write("notes/plan/run.sh", "true")
    store.path("notes/plan/run.sh").chmod(0o755)
    store.path("notes/link").symlink_to("plan")
    history.commit(store.board)

    listed = store.fleet.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "HEAD", cwd=store.layout.root)
    assert {"100755 notes/plan/run.sh", "120000 notes/link"} < set(listed.splitlines())
    assert store.fleet.git("status", "--porcelain", cwd=store.layout.root) == ""


def test_git_need_not_read_a_committed_file_at_every_later_commit(store):
    store.start("a", "Do it")
    history.commit(store.board)
    history.commit(store.board)
    assert store.fleet.git("diff-files", "--name-only", cwd=store.layout.root) == ""  # This compares file times alone.


def mirrored(store):
    store.fleet.git("--git-dir", store.layout.mirror, "fsck", "--strict")
    return store.fleet.git("--git-dir", store.layout.mirror, "rev-parse", "main")


def test_the_mirror_follows_a_users_commits_and_both_repositories_are_kept_packed(store, monkeypatch):
    def git(*args):
        return store.fleet.git(*args, cwd=store.layout.root)

    monkeypatch.setattr(housekeeping, "_MAX_MIRROR_PACKS", 3)
    for number in range(9):
        store.write(f"todo/t{number}.md", f"Job {number}\n")
        if number == 4:
            git("add", "-A")
            git("commit", "--amend", "-m", "Rewritten")
        else:
            history.commit(store.board)
            housekeeping.run_if_due(store.layout)
    assert mirrored(store) == git("rev-parse", "HEAD") and git("status", "--porcelain") == ""
    assert len(list(store.layout.mirror.glob("objects/pack/*.pack"))) <= 4
    assert list(store.path(".git/objects/pack").glob("*.pack"))
    git("fsck", "--strict")

    shutil.rmtree(store.layout.mirror)
    store.start("t1")
    history.commit(store.board)
    assert mirrored(store) == git("rev-parse", "HEAD")


def test_a_shallow_clone_in_a_folder_with_an_odd_name_is_mirrored(store):
    store.start("a", "Do it")
    history.commit(store.board)
    clone = store.fleet.root / 'a:b "c" \\ é'
    store.fleet.git("clone", "--depth=1", store.layout.root.as_uri(), clone)
    store.fleet.cli("init", clone)
    shutil.rmtree(clone)
    store.fleet.cli("init", clone)
    assert (clone / "doing/a.md").read_text() == "Do it"


def test_the_mirror_stays_whole_when_a_shallow_queue_is_deepened(store):
    for task in "abc":
        store.start(task, "Do it")
        history.commit(store.board)
    clone, git = Layout(store.fleet.root / "clone"), store.fleet.git
    git("clone", "--depth=1", store.layout.root.as_uri(), clone.root)
    mirror.update(clone, head := git("-C", clone.root, "rev-parse", "HEAD"))

    git("-C", clone.root, "fetch", "--deepen=2")
    mirror.update(clone, head)

    assert git("-C", clone.mirror, "rev-list", "main").startswith(head)


@pytest.mark.slow
@pytest.mark.parametrize("supervised", [False, True], ids=["alone", "with a supervisor"])
def test_in_a_huge_queue_commands_leave_their_commits_to_another_process(fleet, supervised):
    far = fleet.queue.joinpath("notes", *["x" * 200] * 3)  # the size of git's index decides
    far.mkdir(parents=True)
    for number in range(800):
        (far / f"{number}.json").touch()
    fleet.cli("pause")
    assert repository.is_large(Layout(fleet.queue))
    if supervised:
        fleet.start()
    added = [fleet.cli("add", f"Job {number}").stdout.strip() for number in range(3)]
    if supervised:
        fleet.supervisors[0].interrupt()
    wait_for(lambda: not fleet.processes(), "the last commit")
    assert [fleet.audit().count(f"\n{task}: added by ada") for task in added] == [1, 1, 1]
    assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""
