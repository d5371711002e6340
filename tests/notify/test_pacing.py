"""When news is sent."""

from mdfleet.notify.pacing import Burst


def test_a_burst_ends_with_a_quiet_spell_and_a_trickle_is_not_held_for_ever():
    burst = Burst(quiet=5)
    assert [burst.is_over(set(keys), now) for keys, now in (("a", 0), ("ab", 4), ("ab", 8), ("ab", 9))] == [0, 0, 0, 1]
    trickle = Burst(quiet=5)
    assert next(now for now in range(99) if trickle.is_over(set(map(str, range(now + 1))), now)) == 30
