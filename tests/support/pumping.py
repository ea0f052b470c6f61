"""Texts on which a regular expression is slow, if it is slow on any: a start, one piece many times, and an end."""

import math
import random
import re
import time
from functools import cache
from re import _compiler, _parser
from typing import NamedTuple

from tests.support.caps import OverTheCap, cpu_cap

ALPHABET = "aZ_07 \t\n-.,:/@\"'\\{}[]()<>?#&|+=;!é"
# Few patterns match this to its end, not even with a dot.
END = "\0\n\0"
REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
SAMPLES = 2
# Long enough for a quadratic pattern to stand out, and short enough to try every pump.
TRIAL_LENGTH = 600
FINALISTS = 3
CAP_SECONDS = 2


class Pump(NamedTuple):
    start: str
    piece: str

    def text(self, length):
        times = max(length - len(self.start) - len(END), 0) // len(self.piece)
        return self.start + self.piece * times + END


@cache
def characters_of(kind, argument):
    """Some that one item of a pattern, such as a class, matches."""
    item = (kind, list(argument) if kind is _parser.IN else argument)
    pattern = _compiler.compile(_parser.SubPattern(_parser.State(), [item]))
    return [character for character in ALPHABET if pattern.match(character)] or ["1"]


class Walk:
    """Writes a text that the pattern matches, and notes where in it each repetition lies."""

    def __init__(self, chance, favourite):
        self.chance = chance
        # Written wherever it fits, since parts that match the same character are what makes a pattern backtrack.
        self.favourite = favourite
        self.text = ""
        self.groups = {}
        self.repetitions = []

    def write(self, items):
        for kind, argument in items:
            start = len(self.text)
            if kind is _parser.LITERAL:
                self.text += chr(argument)
            elif kind in (_parser.IN, _parser.ANY, _parser.NOT_LITERAL):
                options = characters_of(kind, tuple(argument) if kind is _parser.IN else argument)
                self.text += self.favourite if self.favourite in options else self.chance.choice(options)
            elif kind is _parser.BRANCH:
                self.write(self.chance.choice(argument[1]))
            elif kind is _parser.SUBPATTERN:
                self.write(argument[-1])
                self.groups[argument[0]] = self.text[start:]
            elif kind is _parser.ATOMIC_GROUP:
                self.write(argument)
            elif kind is _parser.GROUPREF:
                self.text += self.groups.get(argument, "")
            elif kind in (_parser.ASSERT, _parser.ASSERT_NOT):
                if kind is _parser.ASSERT or self.chance.random() < 0.5:
                    self.write(argument[1])
            elif kind in REPEATS:
                least, most, body = argument
                for _ in range(min(least + self.chance.randint(0, 2), most)):
                    latest = len(self.text)
                    self.write(body)
                    if most > 1:
                        self.repetitions += [(start, len(self.text)), (latest, len(self.text))]


def pumps_for(pattern, seed):
    source = pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode("latin-1")
    if not re.search(r"[*+{]", source):
        return []
    parsed = _parser.parse(source, pattern.flags & ~re.LOCALE)
    chance = random.Random(f"{seed} {source}")
    favourites = [character for character in ALPHABET if character in source or character in "a7 \n"]
    pumps = set()
    for favourite in favourites * SAMPLES:
        walk = Walk(chance, favourite)
        walk.write(parsed)
        for start, end in walk.repetitions:
            pumps.add(Pump(walk.text[:start], walk.text[start:end]))
            # A search begins again at each copy of the pattern's own start.
            pumps.add(Pump("", walk.text[: chance.choice((start, end))]))
    return sorted(pump for pump in pumps if pump.piece)


def seconds_on(pattern, method, text):
    """Of processor time, and infinite if it is over the cap."""
    if isinstance(pattern.pattern, bytes):
        text = text.encode()
    apply = pattern.findall if method == "search" else getattr(pattern, method)
    began = time.thread_time()
    try:
        with cpu_cap(CAP_SECONDS):
            apply(text)
    except OverTheCap:
        return math.inf
    return time.thread_time() - began


def hardest_pumps(pattern, method, seed, length=TRIAL_LENGTH):
    seconds = {}
    for pump in pumps_for(pattern, seed):
        seconds[pump] = seconds_on(pattern, method, pump.text(length))
        if seconds[pump] == math.inf:
            break
    return sorted(seconds, key=seconds.get, reverse=True)[:FINALISTS]


def pump_that_hangs(pattern, method, length, seed):
    for pump in hardest_pumps(pattern, method, seed, min(length, TRIAL_LENGTH)):
        if seconds_on(pattern, method, pump.text(length)) == math.inf:
            return pump
    return None
