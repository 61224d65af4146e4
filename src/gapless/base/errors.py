"""The errors that users are meant to read."""

import sys
from collections.abc import Callable, Sequence

MOST_DOUBTS = 6  # in one message


class InputError(ValueError):
    """Bad data, files or settings. It is a ValueError, whose message is one line that names the cause.

    Examples
    --------
    >>> import gapless
    >>> try:
    ...     gapless.Imputer("knn", settings={"n": 3}).fit([[1.0, 2.0], [3.0, None]])
    ... except gapless.InputError as error:
    ...     print(error)
    knn: unknown key 'n'; allowed: k
    """


class Doubt(InputError):
    """Two readings of the data are both likely. The message ends with the option that settles it."""


def together(doubts: Sequence[Doubt]) -> Doubt:
    """The first few in one line, so that one more run can settle them."""
    first, others = doubts[0], doubts[1:MOST_DOUBTS]
    more = f". `gapless inspect` lists {len(doubts) - MOST_DOUBTS:,} more" * (len(doubts) > MOST_DOUBTS)
    return Doubt(". Also, ".join(map(str, [first, *others])) + more) if others else first


def exit_status(work: Callable[[], object], name: str) -> int:
    """Run a command's work. What a user can mend becomes one line on standard error."""
    try:
        work()
        sys.stdout.flush()  # the disk that it goes to may be full
    except InputError as error:
        message = str(error)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    except MemoryError:
        message = "there is not enough memory for these data"
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
        return 130
    else:
        return 0
    print(f"{name}: error: {' '.join(message.splitlines())}", file=sys.stderr)
    return 1
