"""What a user declares about a table's columns. The command, `Imputer` and params.yaml all come down to this."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from gapless.base.errors import InputError
from gapless.base.settings import Settings


def _listed(value: Any) -> Any:
    """One value stands for a list of one."""
    if value is None:
        return []
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def _conditions(value: Any) -> Any:
    """One condition stands for a list of one."""
    return [value] if isinstance(value, Mapping) else value


def _texts(value: Any) -> Any:
    """In a condition, null stands for a blank."""
    return ["" if each is None else each for each in ([None] if value is None else _listed(value))]


def _censored(value: Any) -> Any:
    """A name alone, or a list of names, stands for columns whose bounds are typed in their own cells."""
    named = value if isinstance(value, Mapping) else dict.fromkeys(_listed(value))
    for name, ends in named.items():
        if len(_listed(ends)) not in (0, 2):
            raise ValueError(f"{name!r} has {ends!r}; allowed: the columns of its low and high bounds, each or None")
    return {name: _listed(ends) for name, ends in named.items()}


MOST_ITERATIONS = 10_000
NONE = "none"  # for a bound: there is none, and none is looked for
Values = Annotated[list[Any], BeforeValidator(_listed)]
Condition = dict[Any, Annotated[list[Any], BeforeValidator(_texts)]]  # each of these columns has one of its values
Pair = Annotated[list[float], BeforeValidator(lambda value: [] if value == NONE else value)]
ColumnModelName = Literal["regression", "linear", "log_linear", "logistic", "ordinal", "count", "two_part", "donors"]
MODELS_OF_LABELS = ("regression", "logistic", "ordinal", "donors")
MODEL_KEYS = ("model", "predictors", "variance", "errors", "outcomes")  # those of a column that say how it is drawn
Role = Literal["number", "date", "label", "ordered", "key", "personal", "text"]


class ColumnSettings(Settings):
    """What is not given is decided from the data."""

    role: Role | None = None
    order: Values = []  # an ordered label's values, lowest first
    low: Any = None  # a number or, for a column of dates, a date
    high: Any = None
    leave: Values = []  # marks for "does not apply": they stay as typed, and are not learnt from
    fill: Literal["all", "supported", "none"] | None = None  # which of its blanks are gaps
    where: Condition = {}  # blanks are gaps only in these rows
    unless: Annotated[list[Condition], BeforeValidator(_conditions)] = []  # and in none of these
    step: NonNegativeFloat | None = None  # fills are multiples of it; 0 for any number
    scale: Literal["linear", "log"] | None = None  # on which it is modelled
    knee: PositiveFloat | None = None  # of a logarithmic scale, which is linear so near to its origin
    origin: float = 0.0
    by: Any = None  # a label, each of whose levels has a scale of its own
    outliers: Pair | None = None  # values below the first and above the second are not learnt from
    circle: Pair | None = None  # a bearing or an hour: values from the first on count as less by the second
    model: ColumnModelName | None = None  # by which it is drawn
    predictors: Values | None = None  # the columns or terms of that model, and no others
    variance: Values = []  # the terms of its log variance
    errors: Literal["normal", "empirical"] | None = None
    outcomes: Values = []  # formulas with which its draws are compatible
    reason: str = ""  # for the reader of a schema file

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.order and self.role not in (None, "ordered"):
            raise ValueError(f"order is for an ordered label, and the role is {self.role}")
        if self.bounded and (self.order or self.role not in (None, "number", "date")):
            raise ValueError("low and high are for numbers and dates")
        for key in ("outliers", "circle"):
            if len(pair := getattr(self, key) or [0, 1]) != 2 or pair[0] > pair[1]:
                raise ValueError(f"{key} is {pair}; allowed: two numbers, the lesser first, or none")
        return self

    @property
    def bounded(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def says_gaps(self) -> bool:
        """Whether it settles which blanks are gaps, so that nothing is to be learnt about that."""
        return self.fill in ("all", "none") or (self.fill is None and bool(self.where or self.unless))


class RuleSettings(Settings):
    """One rule, as `gapless inspect --schema` writes it. The rules' own modules say what each kind and key means."""

    rule: str | None = None  # in words
    kind: Literal["sum", "product", "log", "determines", "at_most", "constant", "never_falls"]
    columns: Values
    weights: list[float] | None = None
    constant: float | None = None
    steps: list[NonNegativeFloat] | None = None
    blur: PositiveFloat | None = None
    floored: bool = False
    signed: bool = False
    levels: Values = []
    reason: str = ""


class Declared(Settings):
    """A column is given by its name or, where no column has that name, by its position."""

    #: Columns that are passed through, and are no input.
    exclude: Values = []
    #: The columns to fill. The others keep their gaps, and stay inputs.
    only: Values = []
    #: What each column is, by the keys of a schema file.
    columns: dict[Any, ColumnSettings] = {}
    # Columns in which some cells have only bounds, each with the two columns that bound its blanks, if there are such.
    censored: Annotated[dict[Any, list[Any]], BeforeValidator(_censored)] = {}
    #: Which blanks are gaps: those that the data show to be, or all.
    fill: Literal["supported", "all"] = "supported"
    #: The exact rules, as in a schema file. No others are then looked for.
    rules: list[RuleSettings] | None = None
    na: Values = []  # marks for gaps, in a frame; a file's reader has applied them already
    keep: Values = []  # real values that look like codes for gaps
    share: Values = []  # columns whose values are no people, so that a shared imputer may name them; or "all"
    dates: Literal["dmy", "mdy"] | None = None  # the order in dates that are typed as text, where they do not show it
    #: A formula with which the draws are compatible.
    analysis: str | None = None
    #: A label, each of whose levels is drawn apart.
    by: Any = None
    #: How long the chains run, whether or not they agree.
    iterations: Annotated[int, Field(ge=1, le=MOST_ITERATIONS)] | None = None
    #: The column that says when each row was, and any finer parts, such as a year's month.
    time: Values = []
    #: The time of day, where it stands apart from the date.
    clock: Values = []
    #: The column that says whose each row is. Several make one key.
    group: Values = []
    #: Whether a fill may use only its own row and earlier ones.
    past_only: bool = False
    add_rows: bool = False  # that a regular series skips
    find_context: bool = False  # look for the time and the groups that are not named

    @property
    def unused(self) -> list[Any]:
        """The columns that are no input: those that are excluded, and those that hold another's bounds."""
        return [*self.exclude, *(end for ends in self.censored.values() for end in ends if end is not None)]

    @property
    def has_context(self) -> bool:
        return bool(self.time or self.clock or self.group or self.past_only or self.add_rows or self.find_context)


def parse_columns(texts: Sequence[str]) -> dict[str, dict[str, Any]]:
    """`Declared.columns` from options such as `age.low=0`, `stage.order=I,II,III` and `births.where=sex=F`."""
    keys = [key for key in ColumnSettings.model_fields if key != "reason"]
    columns: dict[str, dict[str, Any]] = {}
    for text in texts:
        found = re.fullmatch(rf"(.*?)\.({'|'.join(keys)})=(.+)", text, re.S)
        if not found or (found[2] in ("where", "unless") and "=" not in found[3]):
            raise InputError(
                f"--column {text!r} is not NAME.KEY=VALUE, as in age.low=0 or births.where=sex=F; "
                f"the keys are {', '.join(keys)}"
            )
        name, key, value = found.groups()
        column = columns.setdefault(name, {})
        if key in ("where", "unless"):
            other, _, value = value.partition("=")
            column.setdefault(key, {}).setdefault(other, []).extend(_split(value))
        elif key in ("order", "leave"):
            column.setdefault(key, []).extend(_split(value))
        elif key in ("predictors", "variance", "outcomes"):  # A term's own commas stand within its brackets.
            column.setdefault(key, []).extend(each.strip() for each in re.split(r",(?![^()]*\))", value))
        elif key in ("outliers", "circle") and value != NONE:
            column[key] = _split(value)
        else:
            column[key] = value
    return columns


def parse_censored(texts: Sequence[str]) -> dict[str, list[str | None]]:
    """`Declared.censored` from options such as `nitrate`, `income=from,to` and `lead=,limit`."""
    censored = {}
    for text in texts:
        name, given, ends = text.partition("=")
        censored[name] = [end or None for end in _split(ends)] if given else []
        if given and len(censored[name]) != 2:
            raise InputError(
                f"--censored {text!r} is not COLUMN or COLUMN=LOW,HIGH, where LOW and HIGH are the columns that hold "
                "its bounds; one may be left out, as in lead=,limit"
            )
    return censored


def _split(text: str) -> list[str]:
    r"""At commas; `\,` is a comma within a value."""
    return [part.replace(r"\,", ",").strip() for part in re.split(r"(?<!\\),", text)]
