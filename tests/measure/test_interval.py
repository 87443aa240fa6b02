"""The sequential rule, on simulated pairs of runs."""

import math
import random

import pytest

from remote_spike.judge.interval import FEWEST_PAIRS, MOST_PAIRS, interval, is_decided, wins_needed

# Each gives one run's cost, as a multiple of the true one, in this pair.
NOISES = {
    "slight": lambda chance, pair: chance.lognormvariate(0, 0.02),
    "heavy": lambda chance, pair: chance.lognormvariate(0, 0.15),
    "stalls": lambda chance, pair: chance.lognormvariate(0, 0.03) * (5 if chance.random() < 0.1 else 1),
    "drift": lambda chance, pair: chance.lognormvariate(math.sin(pair / 5), 0.05),
}


def ships(noise, seed, gain, goal, most=60):
    chance, ratios = random.Random(seed), []
    while len(ratios) < most and not is_decided(ratios, goal):
        ratios.append(gain * noise(chance, len(ratios)) / noise(chance, len(ratios)))
    return interval(ratios)[0] >= goal


def test_a_patch_right_at_the_goal_ships_less_than_once_in_200_however_long_it_is_measured():
    """The worst case is a fair coin, so its chance of ever having enough wins can be summed exactly."""
    undecided, shipped = [1.0], 0.0
    for pairs in range(1, MOST_PAIRS + 1):
        undecided = [(a + b) / 2 for a, b in zip([*undecided, 0], [0, *undecided], strict=True)]
        shipped += sum(undecided[wins_needed(pairs) :])
        del undecided[wins_needed(pairs) :]
    assert 1 / 400 < shipped < 1 / 200


@pytest.mark.parametrize("name", NOISES)
def test_simulated_error_rates(name):
    noise = NOISES[name]
    assert sum(ships(noise, seed, 1.999, 2) for seed in range(1_000)) < 5
    assert sum(ships(noise, seed, 1, 1.1) for seed in range(200)) == 0
    assert sum(ships(noise, seed, 2.5, 2) for seed in range(200)) >= 190


def test_the_wins_that_a_ship_takes():
    assert interval([9.0] * (FEWEST_PAIRS - 1)) == (0, math.inf)
    assert [wins_needed(pairs) for pairs in (FEWEST_PAIRS, 20, 50, 100)] == [10, 18, 38, 69]
    assert interval(range(1, 21)) == (3, 18)
