"""Counts the verdicts of a comparison with the CPU."""

import collections

PASSED, FAILED = "passed", "FAILED"


class Tally:
    def __init__(self, names_passes=False):
        self.names_passes = names_passes
        self.counts = collections.Counter()

    def add(self, verdict, case, details=""):
        self.counts[verdict] += 1
        if verdict != PASSED or self.names_passes:
            print(": ".join(filter(None, [verdict, str(case), details])), flush=True)

    def has_failed(self):
        """A run in which nothing passed has shown nothing."""
        return self.counts[FAILED] > 0 or self.counts[PASSED] == 0

    def __str__(self):
        return ", ".join(f"{count} {verdict}" for verdict, count in sorted(self.counts.items()))
