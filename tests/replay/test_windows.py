import numpy as np

from rlrun.replay.uniform import Column, Replay
from rlrun.replay.windows import runs, windows
from tests.agents.rig import step


def filled(episodes, capacity=100):
    """Observations count up. `episodes` has "." for a step, "T" for a true end and "L" for a time limit."""
    replay, obs = Replay(capacity, 1, Column((1,)), Column((), np.int64), 0), 0
    for kind in episodes:
        replay.add(np.float32([[obs]]), np.array([0]), step([[obs + 1]], [1.0], kind == "T", kind == "L"))
        obs += 1 + (kind != ".")
    return replay


def window(replay, start, length, burn_in=2, n_step=2):
    """For each sequence its burn-in and its observations; and each learned step with where it leads."""
    found = windows(replay.kinds, replay.heads, np.array([[0, start]]), length, burn_in, n_step)

    def seen(slots, lengths):
        return [each.tolist() for each in np.split(replay.frames[0, slots[:, 1], 0], lengths.cumsum())[:-1]]

    obs = replay.frames[0, found.slots[:, 1], 0]
    pairs = list(zip(obs[found.steps].tolist(), obs[found.next_steps].tolist(), strict=True))
    firsts = replay.frames[0, found.first_slots[:, 1], 0].tolist()
    return firsts, seen(found.burn_in_slots, found.burn_in_lengths), seen(found.slots, found.lengths), pairs


def test_runs():
    assert runs(np.array([5, 9, 0]), np.array([2, 0, 3])).tolist() == [5, 6, 0, 1, 2]


def test_a_window_within_an_episode_has_a_burn_in_and_what_its_targets_need():
    assert window(filled("." * 10), 3, 2) == ([1], [[1, 2]], [[3, 4, 5, 6]], [(3, 5), (4, 6)])


def test_a_window_is_cut_at_each_end_and_no_burn_in_crosses_one():
    # The episodes see 0 1 2 (3), 4 5 6, and 7 8 9 10. A true end's last observation is not kept.
    firsts, burn_ins, sequences, pairs = window(filled("..T.L..."), 1, 7)
    assert (firsts, burn_ins, sequences) == ([0, 4, 7], [[0], [], []], [[1, 2], [4, 5, 6], [7, 8, 9, 10]])
    assert pairs[2:] == [(4, 6), (5, 6), (7, 9), (8, 10)]


def test_a_window_wraps_round_the_ring_and_never_joins_the_newest_step_to_the_oldest():
    replay = filled("." * 13, capacity=7)  # 8 slots, which hold 8 9 10 11 12 13 6 7
    assert window(replay, 7, 3)[1:3] == ([[6]], [[7, 8, 9, 10, 11]])
    assert window(replay, 3, 6)[1:] == ([[9, 10]], [[11, 12, 13]], [(11, 13), (12, 13)])
