"""A README describes its folder, and is no task."""

from mdfleet.store import answers
from mdfleet.store.reader import Reader


def test_a_readme_is_left_alone_in_every_folder(fleet):
    places = ["todo/README.md", "doing/readme.md", "blocked/ReadMe.MD", "done/README.md", "todo/README.txt"]
    for place in places:
        (fleet.queue / place).write_text("Put tasks here.\n")
    fleet.drop("a")
    fleet.run()

    assert fleet.runs() == ["a"]
    assert [(fleet.queue / place).read_text() for place in places] == ["Put tasks here.\n"] * 5
    status = fleet.json("status")
    assert (status["counts"], status["ignored"]) == ({"todo": 0, "doing": 0, "blocked": 0, "done": 1}, [])
    assert "no task READ" in fleet.cli("task", "READ", code=1).stderr
    assert "Mdfleet-Task: README" not in fleet.audit()
    assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""


def test_a_readme_that_an_earlier_release_started_goes_on_and_a_new_one_is_left_alone(store, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(Reader, "may_be_task", lambda *_: True)
        store.start("README", "Write the README.\n")
        store.ask("README")
    store.write("todo/next.md", "---\ndepends_on: README\n---\nGo on.\n")
    answers.answer(store.board, store.board.require("README"), "That one.", "ada")
    assert store.settle() == ["README"]
    store.start("README")
    store.finish("README")

    store.write("todo/README.md", "Put tasks here.\n")
    assert store.settle() == ["next"]
    assert store.files() == ["done/README.md", "todo/README.md", "todo/next.md"]
    assert list(store.board.scan().done) == ["README"]
    assert store.history("README")[-1] == "finished by the supervisor (doing → done)"
