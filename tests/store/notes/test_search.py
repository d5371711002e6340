"""`mdfleet search`."""


def paths(shelf, *args):
    return [hit["path"] for hit in shelf.json("search", *args)]


def test_a_title_ranks_above_a_phrase_and_that_above_scattered_words(shelf):
    shelf.task("scattered", "The rate is high.\n\nThere is no limit.")
    shelf.task("phrase", "We hit the rate limit.", state="todo")
    shelf.write("blocked/titled.md", "# Rate limit the API\n\nSoon.")
    shelf.task("half", "Only the rate.")
    shelf.write("notes/half/KNOWLEDGE.md", "# Facts\n\n" + "filler " * 900 + "a RATE has a limit " + "filler " * 900)
    shelf.commit()

    hits = shelf.json("search", "Rate", "limit")
    assert [hit["task"] for hit in hits] == ["titled", "phrase", "scattered", "half"]
    assert (hits[1]["state"], hits[1]["snippet"]) == ("todo", "We hit the rate limit.")
    assert hits[3]["kind"] == "note" and "a RATE has a limit" in hits[3]["snippet"] and len(hits[3]["snippet"]) <= 200
    assert paths(shelf, "rate limit", "--limit", "1") == ["blocked/titled.md"]
    assert "todo/phrase.md  Task phrase\n    We hit the rate limit.\n" in shelf.cli("search", "rate", "limit")


def test_only_tasks_and_notes_are_searched_and_words_are_no_patterns(shelf):
    shelf.write("notes/a/PLAN.md", "Use c++ (.*) \x1b[2J here")
    shelf.write("notes/lane-api.md", "- c++ is slow")
    shelf.write("notes/a/record.json", "c++")
    shelf.write("todo/a.sync-conflict-1.md", "c++")
    (shelf.fleet.out / "private").write_text("c++")
    (shelf.fleet.queue / "notes/a/link.md").symlink_to(shelf.fleet.out / "private")
    shelf.commit()

    assert sorted(paths(shelf, "c++")) == ["notes/a/PLAN.md", "notes/lane-api.md"]
    assert paths(shelf, "(.*)") == ["notes/a/PLAN.md"]
    assert "\x1b" not in shelf.cli("search", "here")
    assert shelf.cli("search", "--show", "notes/lane-api.md") == "- c++ is slow\n"


def test_no_match_no_words_and_a_wrong_path_each_get_one_plain_message(shelf):
    assert shelf.cli("search", "unicorn") == "Nothing holds 'unicorn'.\n"
    assert paths(shelf, "unicorn") == []
    assert "Give either words" in shelf.cli("search", " ", code=2)
    assert "no task or note" in shelf.cli("search", "--show", "notes/../mdfleet.toml", code=1)
