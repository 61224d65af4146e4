"""The options that say when each row was, and whose it is."""

from dataclasses import dataclass
from typing import Any

from gapless.cli.options import flag, given, repeated


@dataclass(frozen=True, kw_only=True)
class ContextOptions:
    """Time and groups."""

    time: list[str] = repeated("COLUMN", "a date or a number; repeat it for finer parts, such as a year's month")
    clock: list[str] = repeated("COLUMN", "the time of day, where it stands apart from the date")
    group: list[str] = repeated("COLUMN", "whose each row is: a sensor, a patient, a school")
    past_only: bool = flag("fill each row from itself and earlier rows alone")
    no_context: bool = flag("look for no time or group that is not named")

    def context(self) -> dict[str, Any]:
        """Under their names in params.yaml."""
        named = given(self, ContextOptions)
        return {"find_context": not named.pop("no_context", False), **named}
