"""Every key that the release read in settings, tasks and lanes is still read, to the same value."""

from release import file_keys, recorded


def test_every_setting(fleet):
    released = recorded.load("every-setting")
    assert recorded.without_additions(file_keys.settings(fleet), released) == released


def test_the_default_of_every_setting(fleet):
    released = recorded.load("default-settings")
    assert recorded.without_additions(file_keys.default_settings(fleet), released) == released


def test_every_key_of_a_task_and_a_lane(fleet):
    released = recorded.load("task-keys")
    assert recorded.without_additions(file_keys.tasks(fleet), released) == released
