"""Onsets, blame and recovery, on many seeded apps that make a call a minute."""

from datetime import timedelta
from random import Random

import pytest

from analysis import shifts
from analysis.shifts import Minute
from tests.support.api import START

SEEDS = range(40)


def at(minute):
    return START + timedelta(minutes=minute)


def simulated(seed, start, end, call):
    """`call` gives a minute's release, and the chance that it is faulty."""
    random, minutes = Random(seed), []
    for minute in range(start, end):
        release, chance = call(minute, random)
        faulty = int(random.random() < chance)
        minutes.append(Minute(at(minute), release, 1, faulty, 1, first_faulty_at=at(minute) if faulty else None))
    return minutes


def rolling(minute, random):
    return ("2", 1) if minute >= 0 and random.random() < 0.3 else ("1", 0.02)


@pytest.mark.parametrize(
    ("call", "blamed", "fewest_right"),
    [
        (lambda minute, _: ("2", 1) if minute >= 0 else ("1", 0.02), "2", 39),
        (lambda minute, _: ("2", 0.4) if minute >= 0 else ("1", 0.02), "2", 36),
        (lambda minute, _: ("1", 0.02) if minute < 0 else (str(2 + minute // 10), 1), "2", 39),
        (rolling, "2", 40),
        (lambda minute, _: ("2" if minute >= -5 else "1", 1 if minute >= 0 else 0.02), "", 39),
        (lambda minute, _: ("2" if minute >= 3 else "1", 1 if minute >= 0 else 0.02), "", 40),
        (lambda minute, _: ("1", 1 if minute >= 0 else 0.02), "", 40),
    ],
    ids=["bad", "partly bad", "not fixed by the next", "rolling", "just before", "just after", "no new release"],
)
def test_which_release_is_blamed(call, blamed, fewest_right):
    found = [shifts.onset(simulated(seed, -200, 40, call), is_sudden=True).release for seed in SEEDS]
    assert found.count(blamed) >= fewest_right


def test_an_old_fault_has_no_onset():
    for seed in SEEDS:
        minutes = simulated(seed, 0, 300, lambda minute, _: (str(minute // 100), 0.3))
        assert shifts.onset(minutes, is_sudden=False)[1:] == ("", [])


def test_a_nightly_burst_is_not_blamed_on_todays_release():
    minutes = simulated(0, 0, 310, lambda minute, _: (str(minute // 100), minute % 100 < 10))
    assert shifts.onset(minutes, is_sudden=False).release == ""


def first_recovery(minutes, usual_share):
    return next((end for end in range(len(minutes)) if shifts.recovery(minutes[:end], usual_share, at(end))), None)


def test_a_fix_shows_within_ten_calls():
    for seed in SEEDS:
        minutes = simulated(seed, 0, 60, lambda minute, _: ("1", 1 if minute < 30 else 0.02))
        assert 35 <= first_recovery(minutes, 0.02) <= 40


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_a_partial_fault_is_not_taken_to_be_over(share):
    for seed in SEEDS[:5]:
        assert first_recovery(simulated(seed, 0, 100, lambda *_: ("1", share)), 0.02) is None


def test_one_busy_session_does_not_end_a_rare_fault():
    def session(start, calls, faulty):
        return [Minute(at(start), "1", 1, faulty, 1), Minute(at(start + 1), "1", calls, 0, calls)]

    # Sessions begin with an expired cache, six hours apart.
    past = [minute for start in range(0, 7200, 360) for minute in session(start, 15, faulty=1)]
    assert shifts.recovery(past + session(6900, 400, faulty=0), 0, at(6960)) is None
    assert shifts.recovery(past + session(6900, 400, faulty=0) + session(7300, 15, faulty=0), 0, at(7310))
