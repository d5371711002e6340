"""Settings and lane files that are broken or missing."""


def test_broken_or_vanished_files_keep_their_last_good_contents(fleet):
    settings, lane = fleet.queue / "mdfleet.toml", fleet.queue / "lanes/api.md"
    fleet.configure(check="make test")
    fleet.lane("api", "src/api/**")
    fleet.drop("orders", lane="api")
    fleet.cli("config", "show")

    def warnings():
        shown = fleet.cli("config", "show")
        assert 'check = "make test"' in shown.stdout
        assert fleet.task("orders")["ready"]
        assert " ".join(shown.stderr.split()).count("last good contents are in use") == 2
        return " ".join(shown.stderr.split())

    settings.write_text("check = “make”\n")
    lane.write_text("---\nowns: [src/api/**\n---\n")
    printed = warnings()
    assert "mdfleet.toml: not valid TOML" in printed
    assert "lanes/api.md: line 2: owns: the list has a bracket that is not closed" in printed

    settings.unlink()
    lane.unlink()
    assert warnings().count("is missing") == 2


def test_settings_that_were_never_good_do_not_pass_for_defaults(fleet):
    for copy in list(fleet.root.rglob("mdfleet.toml")):
        copy.unlink()
    (fleet.queue / "mdfleet.toml").write_text("#" * 2**20 + '\ncheck = "make test"\n')
    assert "over the limit of 1 MiB" in fleet.cli("config", "show", code=1).stderr
