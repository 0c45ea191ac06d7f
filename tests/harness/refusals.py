"""Holds what the targets refuse in a test against the files refusals.toml under tests/."""

import tomllib
from collections import defaultdict

from harness.command import ROOT
from harness.targets import is_chosen

LISTED = defaultdict(lambda: defaultdict(dict))
for file in (ROOT / "tests").rglob("refusals.toml"):
    for target, causes in tomllib.loads(file.read_text()).items():
        for cause, tests in causes.items():
            LISTED[target][cause].update(tests)
# The target, the output's position and the message of each refusal in the test that is running.
SEEN = []


def positions(text):
    """Those of "0-2 5"."""
    spans = [[int(end) for end in span.split("-")] for span in text.split()]
    return [place for span in spans for place in range(span[0], span[-1] + 1)]


def listed_tests():
    return {test for causes in LISTED.values() for tests in causes.values() for test in tests}


def surprises(test, seen, listed=LISTED):
    """A line for each refusal that is not listed, and for each that is listed and did not come."""
    expected = {
        (target, cause, place)
        for target, causes in listed.items()
        for cause, tests in causes.items()
        for name in {test, test.partition("[")[0]}
        for place in positions(tests.get(name, ""))
    }
    met, new = set(), defaultdict(list)
    for target, place, message in seen:
        matches = {x for x in expected if (x[0], x[2]) == (target, place) and x[1] in message}
        met |= matches
        if not matches:
            new[target, message].append(place)
    lines = [f"{target} refuses outputs {at}: {why}" for (target, why), at in new.items()]
    stale = sorted(x for x in expected - met if is_chosen(x[0]))
    return lines + [
        f"{target} does not refuse output {at} with '{why}'" for target, why, at in stale
    ]
