"""Shell completion, which finds the queue in order to offer task ids."""

from support.fleet import MDFLEET


def test_bash_completes_commands_and_task_ids(fleet):
    fleet.drop("orders-table")
    script = """
        eval "$(mdfleet completion bash)"
        function=$(complete -p mdfleet | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        tab() { COMP_WORDS=(mdfleet "$@"); COMP_CWORD=$#; COMPREPLY=(); $function mdfleet; echo "${COMPREPLY[*]}"; }
        tab conf; tab config un; tab task ord
    """
    done = fleet.call("bash", "-c", script, env={"PATH": f"{MDFLEET.parent}:{fleet.env['PATH']}"})
    assert done.stdout.splitlines() == ["config", "unset", "orders-table"]
