"""`make review`: the workspace's metrics and params against a branch's, as Markdown.

A change exceeds the noise when it is larger than its two 95% intervals allow together. They are
taken as independent, which leaves room for the chance in training that neither of them measures.
"""

import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from gapless.base.errors import InputError, exit_status
from gapless.scores.boards import HEADLINES, MEASURES, parse_boards
from gapless.scores.intervals import Entry, badness

Key = tuple[str, str, str]  # file, data set, method
NUMBERS = TypeAdapter(dict[str, dict[str, FiniteFloat]])


@dataclass(frozen=True)
class Change:
    key: Key
    before: Entry | None
    after: Entry | None

    @property
    def noise(self) -> float:
        return math.hypot(*((entry.high - entry.low) / 2 for entry in (self.before, self.after) if entry))

    @property
    def verdict(self) -> str:
        if not (self.before and self.after):
            return "new" if self.after else "removed"
        goal = MEASURES[self.key[0]].goal
        harm = float(badness(self.after.value, goal) - badness(self.before.value, goal))
        return f"{'worse' if harm > 0 else 'better'}, {'beyond' if abs(harm) > self.noise else 'within'} the noise"

    def __str__(self) -> str:
        values = [f"{entry.value:.4f}" if entry else "" for entry in (self.before, self.after)]
        return "| " + " | ".join([*self.key, *values, f"{self.noise:.4f}", self.verdict]) + " |"


def _output(*command: str) -> str | None:
    done = subprocess.run(command, capture_output=True, text=True, encoding="utf-8")
    return None if done.returncode else done.stdout


def read_entries(revision: str | None) -> dict[Key, Entry]:
    """The headline values with their intervals, from a git revision or the workspace."""

    def read(name: str) -> str | None:
        path = f"metrics/{name}.json"
        return _output("git", "show", f"{revision}:./{path}") if revision else Path(path).read_text("utf-8")

    entries, name = {}, "intervals"
    try:
        known = {(b.measure, b.dataset, e.method): e for b in parse_boards(read(name) or "[]") for e in b.entries}
        for name in HEADLINES:
            for dataset, values in NUMBERS.validate_python(
                json.loads(read(name) or ("{}" if revision else "")), strict=True
            ).items():
                for method, value in values.items():
                    entry = known.get(
                        (name, dataset, method), Entry(method=method, value=value, low=value, high=value, tied=False)
                    )
                    entries[name, dataset, method] = entry.model_copy(update={"value": value})
    except (ValidationError, json.JSONDecodeError) as error:
        raise InputError(f"metrics/{name}.json is broken in {revision or 'the workspace'}; run `make repro`") from error
    if lost := [key for key in known if key[0] in HEADLINES and key not in entries]:
        raise InputError(f"metrics/{lost[0][0]}.json is broken: it lacks {lost[0][1]}.{lost[0][2]}; run `make repro`")
    return entries


def review(base: str) -> None:
    commit = _output("git", "merge-base", "--end-of-options", base, "HEAD")
    if commit is None:
        raise InputError(
            f"git finds no common commit with {base!r}; name a branch, as in `make review BASE=origin/main`"
        )
    before, after = read_entries(commit := commit.strip()), read_entries(None)
    changes = [Change(key, before.get(key), after.get(key)) for key in sorted(before.keys() | after.keys())]
    changes = [
        change
        for change in changes
        if not (change.before and change.after) or change.before.value != change.after.value
    ]
    print(f"## Against {base}\n")
    header = ["| File | Data set | Method | Before | After | Noise | Verdict |", "|" + " --- |" * 7]
    print("\n".join([*header, *map(str, changes)]) if changes else "No metric changed.")
    for kind in ("metrics", "params"):
        diff = _output(sys.executable, "-m", "dvc", kind, "diff", "--md", commit) or ""
        print(f"\n## dvc {kind} diff\n\n{diff.strip() or 'No change.'}")
    if harmed := sorted({change.key[2] for change in changes if change.verdict == "worse, beyond the noise"}):
        print(f"\n**Regression: {', '.join(harmed)}.**")
        raise InputError(f"worse beyond the noise: {', '.join(harmed)}")


if __name__ == "__main__":
    sys.exit(exit_status(lambda: review(sys.argv[1]), "review"))
