"""Progress bars and errors in a command's output. The recordings are of tqdm 4.70, rich 15.0 and Keras 3.16."""

from pathlib import Path

import pytest

from mdfleet.workflows.experiment.measuring import output

RECORDINGS = Path(__file__).parents[2] / "data/progress"
TRACEBACK = """\
Traceback (most recent call last):
  File "/home/ada/.mdfleet/worktrees/ab12/check-3f/model.py", line 7, in fit
    model.fit(x)
  File "/venv/lib/python3.11/site-packages/sklearn/base.py", line 9, in wrapper
    return method(x)
ValueError: Input X contains NaN.
"""


def recorded(name):
    return output.readable((RECORDINGS / name).read_bytes().decode())


def test_tqdms_bars_go_and_what_was_printed_between_them_stays():
    assert recorded("tqdm.txt").split("\nTraceback")[0] == "epoch 0: loss 0.0\nepoch 1: loss 0.1\nworst class: 8"
    assert output.error_line(recorded("tqdm.txt")) == "ZeroDivisionError: division by zero"


def test_of_keras_only_each_epochs_result_stays():
    assert recorded("keras.txt") == "Epoch 1/2\nloss: 0.1572\nEpoch 2/2\nloss: 0.1531\nscore: 0.5"


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (" 1/9 [>....] - ETA: 5s - loss: 2\r 9/9 [=====] - 1s 2ms/step - loss: 1", "loss: 1"),
        ("[#####     ] 50%\n[##########] 100%\nok", "ok"),
        ("step 1\rstep 2\rstep 3\r\n\x1b[32mok\x1b[0m\r\n", "step 3\nok"),
        ("a.py:1: UserWarning: slow\n  warn(\n" * 3 + "ok", "a.py:1: UserWarning: slow\n  warn(\nok"),
    ],
)
def test_other_noise_goes(raw, shown):
    assert output.readable(raw) == shown


def test_results_that_look_a_little_like_bars_stay():
    text = "[[50  0]\n [50  0]\n [50  0]]\n3/5 folds: 95% right\n|----------|------|\n| 95% | 3/4 |\nclass 8 ██████ 12"
    assert output.readable(text) == text


def test_the_error_is_found_in_the_noise_around_it():
    noise = "".join(f"uploading part {number}\n" for number in range(300))
    printed = output.readable(noise + TRACEBACK + noise)
    error = output.find_error(printed, 800)
    assert 'File "model.py", line 7' in error and "contains NaN" in error and "sklearn" not in error
    assert error.count("uploading") <= 2 and output.error_line(printed) == "ValueError: Input X contains NaN."

    compiled = f"{noise}main.c:3:1: error: expected ';'\n{noise}".strip()
    assert "expected ';'" in output.find_error(compiled, 800) and len(output.find_error(compiled, 800)) < 200
    assert output.find_error("loss nan", 800) == output.error_line("loss nan") == "loss nan"
