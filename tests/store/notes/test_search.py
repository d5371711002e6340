"""`mdfleet search`."""


def paths(queue, *args):
    return [hit["path"] for hit in queue.json("search", *args)]


def test_a_title_ranks_above_a_phrase_and_that_above_scattered_words(queue):
    queue.task("scattered", "The rate is high.\n\nThere is no limit.")
    queue.task("phrase", "We hit the rate limit.", state="todo")
    queue.write("blocked/titled.md", "# Rate limit the API\n\nSoon.")
    queue.task("half", "Only the rate.")
    queue.write("notes/half/KNOWLEDGE.md", "# Facts\n\n" + "filler " * 900 + "a RATE has a limit " + "filler " * 900)
    queue.commit()

    hits = queue.json("search", "Rate", "limit")
    assert [hit["task"] for hit in hits] == ["titled", "phrase", "scattered", "half"]
    assert (hits[1]["state"], hits[1]["snippet"]) == ("todo", "We hit the rate limit.")
    assert hits[3]["kind"] == "note" and "a RATE has a limit" in hits[3]["snippet"] and len(hits[3]["snippet"]) <= 200
    assert paths(queue, "rate limit", "--limit", "1") == ["blocked/titled.md"]
    assert "todo/phrase.md  Task phrase\n    We hit the rate limit.\n" in queue.cli("search", "rate", "limit")


def test_only_tasks_and_notes_are_searched_and_words_are_not_patterns(queue):
    queue.write("notes/a/PLAN.md", "Use c++ (.*) \x1b[2J here")
    queue.write("notes/lane-api.md", "- c++ is slow")
    queue.write("notes/a/record.json", "c++")
    queue.write("todo/a.sync-conflict-1.md", "c++")
    (queue.fleet.out / "private").write_text("c++")
    (queue.fleet.queue / "notes/a/link.md").symlink_to(queue.fleet.out / "private")
    queue.commit()

    assert sorted(paths(queue, "c++")) == ["notes/a/PLAN.md", "notes/lane-api.md"]
    assert paths(queue, "(.*)") == ["notes/a/PLAN.md"]
    assert "\x1b" not in queue.cli("search", "here")
    assert queue.cli("search", "--show", "notes/lane-api.md") == "- c++ is slow\n"


def test_no_match_no_words_and_a_wrong_path_each_get_one_plain_message(queue):
    assert queue.cli("search", "unicorn") == "Nothing holds 'unicorn'.\n"
    assert paths(queue, "unicorn") == []
    assert "Give either words" in queue.cli("search", " ", code=2)
    assert "no task or note" in queue.cli("search", "--show", "notes/../mdfleet.toml", code=1)
