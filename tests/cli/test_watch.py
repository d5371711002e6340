"""`watch` and `run` on a real terminal, and piped."""

import contextlib
import os
import re
import select
import subprocess
import termios

import pytest

from support.fleet import MDFLEET, wait_for
from support.landing import GATED

ENTER = "\x1b[?1049h\x1b[H\x1b[?25l"  # switch to the alternate screen, and hide the cursor
LEAVE = "\x1b[?25h\x1b[?1049l"
COLOUR = re.compile(r"\x1b\[(?:\d+;)*3\dm")


class Terminal:
    """A shell script on a terminal of 80 by 24, with job control."""

    def __init__(self, fleet, script, **env):
        self._master, self._slave = os.openpty()
        termios.tcsetwinsize(self._slave, (24, 80))
        self._written = b""
        self.process = subprocess.Popen(
            ["bash", "-mc", script],
            cwd=fleet.repo,
            env=fleet.env | {"TERM": "xterm", "MDFLEET": str(MDFLEET)} | env,
            preexec_fn=lambda: os.login_tty(self._slave),
        )

    @property
    def output(self):
        while select.select([self._master], [], [], 0)[0]:
            self._written += os.read(self._master, 65536)
        return self._written.decode(errors="replace")

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def shows(self, text, times=1):
        wait_for(lambda: self.output.count(text) >= times, f"the terminal to show {text!r}")

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._slave, (rows, columns))

    def last_whole_frame(self):
        frame = self.output.split("\x1b[H")[-2]
        return re.sub(r"\x1b\[[\d;?]*\w", "", frame).split("\r\n")

    def type(self, keys):
        os.write(self._master, keys)

    def exit_code(self):
        wait_for(lambda: self.output and self.process.poll() is not None, "the script to end")
        return self.process.returncode

    def close(self):
        os.close(self._master)
        os.close(self._slave)
        self.process.wait(60)


@pytest.fixture
def terminal(fleet):
    with contextlib.ExitStack() as opened:
        yield lambda script, **env: opened.enter_context(contextlib.closing(Terminal(fleet, script, **env)))


@pytest.mark.slow
def test_run_shows_the_board_and_leaves_its_events_on_a_clean_terminal(fleet, terminal):
    fleet.drop("asks", 'mdfleet ask "[bold]Red or blue?"')
    fleet.drop("works", "await work")
    screen = terminal('exec "$MDFLEET" run')
    for part in ("Questions (1)", "[bold]Red or blue?", "Agents (1)"):
        screen.shows(part)
    assert not screen.echoes

    screen.type(b"\x03")
    assert screen.exit_code() == 0
    board, scrollback = screen.output.split(LEAVE)
    assert COLOUR.search(board)
    assert screen.echoes
    assert "\x1b" not in scrollback
    for event in ("Supervising", "asks: blocked", "works: interrupted"):
        assert scrollback.count(event) == 1


def test_watch_needs_no_supervisor_honours_no_color_and_survives_ctrl_z(fleet, terminal):
    screen = terminal('"$MDFLEET" watch; read -r; fg', NO_COLOR="1")
    screen.shows("no supervisor")
    fleet.cli("pause")
    screen.shows("queue: paused by ada")

    screen.type(b"\x1a")
    screen.shows("Stopped")
    assert screen.output.count(LEAVE) == 1
    screen.type(b"\n")
    screen.shows(ENTER, times=2)
    screen.type(b"\x03")
    assert screen.exit_code() == 0
    assert screen.output.count(LEAVE) == 2
    assert not COLOUR.search(screen.output)


@pytest.mark.slow
def test_the_board_fills_the_terminal_when_that_is_resized(fleet, terminal):
    screen = terminal('exec "$MDFLEET" watch', COLUMNS="200", LINES="70")
    screen.shows("no supervisor", times=2)
    assert [len(line) for line in screen.last_whole_frame()] == [80] * 24

    screen.resize(10, 50)
    wait_for(lambda: [len(line) for line in screen.last_whole_frame()] == [50] * 10, "a smaller board")
    screen.type(b"\x03")
    assert screen.exit_code() == 0


@pytest.mark.slow
def test_run_in_the_background_leaves_the_screen_alone(fleet, terminal):
    fleet.drop("works")
    screen = terminal('"$MDFLEET" run --until-idle & wait $!')

    assert screen.exit_code() == 0
    assert "works: finished" in screen.output
    assert "\x1b" not in screen.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "text"), [('"$MDFLEET" watch', "Merge queue (1)"), ('"$MDFLEET" watch | cat', "checking works")]
)
def test_watch_shows_a_check_that_starts_later(fleet, terminal, script, text):
    fleet.configure(check=GATED)
    fleet.drop("works", "await work; touch works.txt")
    fleet.start()
    fleet.reached("work")
    screen = terminal(script)
    screen.shows("1 working")
    fleet.open("work")
    screen.shows("checking")
    screen.shows(text)

    screen.type(b"\x03")
    screen.exit_code()
    assert "Traceback" not in screen.output


@pytest.mark.slow
def test_piped_watch_prints_how_things_stand_and_then_each_event_once(fleet, terminal):
    fleet.drop("works", "await work")
    fleet.start()
    fleet.reached("work")
    screen = terminal('"$MDFLEET" watch | cat')
    screen.shows("working works (script)")
    fleet.open("work")
    screen.shows("works: finished")

    screen.type(b"\x03")
    screen.exit_code()
    assert screen.output.startswith("repo: 1 working; today cost unknown")
    assert screen.output.count("works: started") == 1
    assert "\x1b" not in screen.output
