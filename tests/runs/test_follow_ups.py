"""More work on a task that is done, asked for by a message or in its file."""

APPENDS = 'echo "run $RUN" >> "$MDFLEET_TASK.txt"'


def subjects(fleet, branch="HEAD"):
    return fleet.git("log", "--reverse", "--format=%s", branch, "--").splitlines()[1:]


def edit(fleet, task, change):
    path = fleet.file(task)
    path.write_bytes(change(path.read_bytes().decode()).encode())


def move_back(fleet, task):
    fleet.file(task, "done").rename(fleet.file(task, "todo"))


def what_is_new(prompt):
    return prompt.partition("# What is new\n\n")[2].partition("\n\n# What to do")[0]


def test_follow_ups_by_message_and_by_file_land_as_further_commits_in_the_old_conversation(fleet):
    fleet.use_fake_claude()
    fleet.drop("a", "begin; work 1")
    fleet.run()
    first = fleet.git("rev-parse", "HEAD")

    sent = fleet.json("send", "a", "Also greet the user\n\nIn French.")
    assert (sent["sent_as"], sent["state"], sent["filed"]) == ("follow-up", "todo", False)
    fleet.run()
    edit(fleet, "a", lambda text: text + "- and say goodbye\n")
    move_back(fleet, "a")
    fleet.run()

    assert subjects(fleet) == ["Task a", "Also greet the user", "and say goodbye"]
    assert "--resume talk-1" in fleet.args("a", 2) and "--resume talk-2" in fleet.args("a", 3)
    assert f"{first[:10]} on main, “Task a”, which changed `a.txt`" in fleet.prompt("a", 2)
    assert "RUN:" not in fleet.prompt("a", 2)
    assert what_is_new(fleet.prompt("a", 2)).endswith("From ada:\n\nAlso greet the user\n\nIn French.")
    assert what_is_new(fleet.prompt("a", 3)) == "- and say goodbye"
    assert fleet.text("a").count("## Evidence") == fleet.text("a").count("- Cost: $1.00") == 3
    assert fleet.task("a")["status"].endswith("with 2 follow-ups")
