"""`Imputer`: every method as one scikit-learn transformer, for frames, arrays and images."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from gapless.api.display import described
from gapless.api.inputs import as_given, checked_input, checked_run, remember_columns
from gapless.api.outputs import in_fitted_order, typed_as, with_indicators
from gapless.base.declared import Declared
from gapless.base.dropout import Dropout
from gapless.base.errors import InputError
from gapless.base.reading import Reading
from gapless.base.schema_file import Schema, Source, declared_by
from gapless.engine import Data, Model, fit_model, load_model, save_model
from gapless.engine.model import require_loss
from gapless.engine.tables.chosen_models import chosen_models
from gapless.engine.tables.completion import Wanted
from gapless.engine.tables.model import TableModel
from gapless.engine.tables.rows import FrameRows
from gapless.engine.trust.agreement import disagreement
from gapless.engine.trust.intervals import NO_INTERVALS, Judged, require_intervals
from gapless.schema.codecs import is_table
from gapless.schema.tables import findings
from gapless.schema.tables.decisions import decisions
from gapless.schema.tables.frames import FrameCodec
from gapless.schema.tables.marks import with_marked_gaps
from gapless.schema.tables.sharing import shared_values

SETTING = "settings__"  # begins the name of each of the method's settings as a parameter, as scikit-learn nests them


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps of a table or of images, or draw several completed copies of them.

    This is a scikit-learn transformer. It takes a pandas, Polars or Arrow frame, a 2-D array, images shaped (n, h, w)
    or (n, h, w, c), or a list of images of different sizes. NaN, None and ``pd.NA`` mark the gaps.

    Parameters
    ----------
    method : str or object, default "auto"
        "auto", "knn", "mice", "mean", "dae" or "wae". For tables also "miceforest", "interpolate" and "locf", and for
        images "unet", "ce" and "biharmonic". Or any object with ``fit`` and ``transform``, such as ``KNNImputer()``,
        or its class as "module:Class".
    random_state : int, RandomState or None, default 0
        The seed. None gives another result each time. Global random state is neither read nor changed.
    fill : {"supported", "all"}, default "supported"
        "supported" leaves the blanks that the data show to be no gaps, and warns of them. "all" fills every blank, as
        is always done in an array and with `add_indicator`.
    schema : path or dict, optional
        A file that ``gapless inspect --schema`` wrote, or a dict like `schema_`. Nothing is then guessed anew.
    exclude : list, optional
        The names or positions of columns that are passed through, and are no input.
    only : list, optional
        The columns to fill. The others keep their gaps, and stay inputs.
    columns : dict, optional
        What a column is, by the keys of a schema file, such as ``{"zip": {"role": "label"}, "age": {"low": 0}}``.
    censored : list or dict, optional
        Columns of numbers in which some cells are bounds, such as "<0.25", "90+", "10-20" or a ``pd.Interval``. Those
        are filled within their bounds. ``{"lead": ("low", "high")}`` takes the bounds of the blanks from two other
        columns, of which either may be None.
    keep : list of float, optional
        Real values that look like codes for gaps, such as 999.
    analysis : str, optional
        The model that will be fitted to the draws, such as ``"y ~ arm * sex + (1 | school)"`` or
        ``"Surv(years, status) ~ age"``. The draws keep its interactions and curves.
    by : column, optional
        A label, such as a trial's arm, each of whose levels is drawn apart.
    iterations : int, optional
        How many iterations the chains run before the first draw. By default they run until they agree.
    dates : {"dmy", "mdy"}, optional
        The order in dates that are typed as text, where they do not show whether the day comes first.
    share : list or "all", optional
        Columns whose values are no people. The public file of `save` may then name their levels.
    time : column, "index" or list, optional
        What says when each row was. A list adds finer parts, such as a year's month.
    clock : column, optional
        The time of day, where it stands apart from the date.
    group : column or list, optional
        What says whose each row is. With a time or groups, a gap is also filled from other rows.
    find_context : bool, default False
        Look for a time and groups that are not named, as ``gapless fill`` does.
    past_only : bool, default False
        Fill each row from itself and earlier rows alone.
    add_rows : bool, default False
        Add, and fill, the rows that a regular series skips, or the visits that a group lacks.
    add_indicator : bool, default False
        Append a column of flags for each column that had gaps at fit.
    loss : {"squared", "absolute"}, default "squared"
        Whether "auto" fills a table's number with its conditional mean, or with its conditional median.
    effort : float, default 1
        Multiplies the length of all training.
    settings : dict, optional
        The method's own keys, such as ``{"k": 3}``, which are those of its section in params.yaml. For "dae" and "wae"
        they include those of ``dynamics``. A grid search names one as ``settings__k``.
    device : {"auto", "cpu", "cuda"}, default "auto"
        Where networks run. The ensemble that fills an ordinary table always runs on the CPU.
    verbose : bool, default False
        Show progress bars during long steps.

    Examples
    --------
    >>> import pandas as pd, gapless
    >>> X = pd.read_csv("data/sample/pima.csv")
    >>> imputer = gapless.Imputer(exclude=["diabetes"]).fit(X)
    >>> int(X.isna().sum().sum()), int(imputer.transform(X).isna().sum().sum())
    (652, 0)
    >>> imputer.roles_["insulin"]
    'whole number'
    """

    def __init__(
        self,
        method: Any = "auto",
        random_state: int | np.random.RandomState | None = 0,
        *,
        fill: str = "supported",
        schema: Source | None = None,
        exclude: Sequence[Hashable] = (),
        only: Sequence[Hashable] = (),
        columns: Mapping[Any, Mapping[str, Any]] | None = None,
        censored: Sequence[Hashable] | Mapping[Any, Sequence[Hashable]] = (),
        keep: Sequence[float] = (),
        analysis: str | None = None,
        by: Hashable | None = None,
        iterations: int | None = None,
        dates: str | None = None,
        share: Sequence[Hashable] | str = (),
        time: Hashable | Sequence[Hashable] | None = None,
        clock: Hashable | None = None,
        group: Hashable | Sequence[Hashable] | None = None,
        find_context: bool = False,
        past_only: bool = False,
        add_rows: bool = False,
        add_indicator: bool = False,
        loss: str = "squared",
        effort: float = 1.0,
        settings: dict[str, Any] | None = None,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.fill = fill
        self.schema = schema
        self.exclude = exclude
        self.only = only
        self.columns = columns
        self.censored = censored
        self.keep = keep
        self.analysis = analysis
        self.by = by
        self.iterations = iterations
        self.dates = dates
        self.share = share
        self.time = time
        self.clock = clock
        self.group = group
        self.find_context = find_context
        self.past_only = past_only
        self.add_rows = add_rows
        self.add_indicator = add_indicator
        self.loss = loss
        self.effort = effort
        self.settings = settings
        self.device = device
        self.verbose = verbose

    def fit(self, X: Data, y: object = None) -> Self:
        """Learn all that `transform` needs.

        Parameters
        ----------
        X : table or images
            The data to learn from. They may be complete or have gaps.
        y : ignored
            It is there for scikit-learn's pipelines.

        Returns
        -------
        Imputer
            This imputer, fitted.
        """
        return self._fit(X, drawing=False)

    def fit_sample(
        self, X: Data, n: int = 5, *, shift: Mapping[Any, float] | None = None, dropout: Dropout | None = None
    ) -> list[Data]:
        """Learn from X, and give n imputed data sets of it, as ``gapless fill --draws`` does.

        This trains only what draws need, so it is quicker than `fit` and `sample`. `transform` still needs a `fit`.

        Parameters
        ----------
        X : table or images
            The data to learn from, and to complete.
        n : int, default 5
            The number of imputed data sets.
        shift : dict, optional
            An amount to add to a column's draws, to try gaps that are not at random, such as ``{"insulin": -30}``.
        dropout : Dropout, optional
            What a trial's outcome does after a patient has left.

        Returns
        -------
        list
            n completed copies of X.
        """
        _require_count("n", n, 1)
        return self._fit(X, drawing=True).sample(X, n, shift=shift, dropout=dropout)

    def _fit(self, X: Data, drawing: bool) -> Self:
        data = checked_input(self, X, fitting=True)
        run = checked_run(self.random_state, self.device, self.effort, self.verbose, self.loss)
        require_loss(self.method, run, is_table(data))
        declared = self._declared()
        self.model_: Model[Any]
        if is_table(data):
            rows = FrameRows.inferred(with_marked_gaps(data, declared), declared)
            model = TableModel.fit(self.method, rows, run, self.settings, declared, drawing)
            self.model_ = model.for_sharing(rows.sample)
            for code, names in findings.gap_codes(model.codec).items():
                warnings.warn(
                    f"{findings.named_columns(names)}: {code} looks like a code for gaps, so it stays as it is and is "
                    f"not learnt from; replace it by NaN to have it filled, or pass keep=[{code}] if it is a real "
                    "value",
                    stacklevel=3,
                )
            _warn(findings.limits_of_fit(model.codec))
        elif self.add_indicator:
            raise InputError("add_indicator is for a table, and these data are images")
        else:
            self.model_ = fit_model(self.method, data, run, self.settings, declared, drawing)
        self._drawn: Counter[str] = Counter()
        self._draws_only = drawing
        return self

    def _declared(self) -> Declared:
        own = Declared.check({k: v for k in Declared.model_fields if (v := getattr(self, k, None)) is not None})
        options = own.model_dump(exclude_defaults=True)
        declared = own if self.schema is None else declared_by(Schema.load(self.schema), options)
        return declared.model_copy(update={"fill": "all"}) if self.add_indicator else declared

    def transform(self, X: Data) -> Data:
        """Fill each gap with one best guess.

        Parameters
        ----------
        X : table or images
            Data of the kind, and with the columns, that were fitted.

        Returns
        -------
        table or images
            A copy of X, with its index and types, and with its columns in the order of the fit.
        """
        self._require_point_model()
        data = self._rows(X)
        filled = self._typed_as(X, self._copies(data, Wanted())[0])
        if isinstance(filled, pd.DataFrame):
            filled = in_fitted_order(self._codec, filled, named_by_position=self._output != "default")
        if self.add_indicator:
            assert self._table
            data = self._table.rows_of(data).sample if self._codec.censored else data
            filled = with_indicators(self._codec, data, filled, self.get_feature_names_out()[self.n_features_in_ :])
        return filled if self._output == "pandas" else as_given(X, filled)

    def sample(
        self,
        X: Data,
        n: int = 5,
        *,
        shift: Mapping[Any, float] | None = None,
        dropout: Dropout | None = None,
        start: int | None = None,
    ) -> list[Data]:
        """Draw imputed data sets for multiple imputation. Analyse each, and give the results to `pool`.

        Parameters
        ----------
        X : table or images
            Data of the kind, and with the columns, that were fitted.
        n : int, default 5
            The number of imputed data sets.
        shift : dict, optional
            An amount to add to a column's draws, to try gaps that are not at random, such as ``{"insulin": -30}``.
        dropout : Dropout, optional
            What a trial's outcome does after a patient has left.
        start : int, optional
            The number of the first draw. Draws are numbered from 0, and by default a further call with the same
            arguments goes on with the next numbers. So ``start=0`` repeats the first call.

        Returns
        -------
        list
            n completed copies of X.
        """
        check_is_fitted(self)
        _require_count("n", n, 1)
        _require_count("start", start or 0, 0)
        data = self._rows(X)
        request = self._request(data, shift, dropout) if start is None else ""
        first = self._drawn[request] if start is None else int(start)
        copies = self._copies(data, Wanted(range(first, first + n), shift or {}), dropout)
        self._drawn[request] += n
        if self._table and (complaint := disagreement(self._table)):
            warnings.warn(complaint, stacklevel=2)
        return [as_given(X, self._typed_as(X, copy)) for copy in copies]

    def _request(self, data: Data, shift: Mapping[Any, float] | None, dropout: Dropout | None) -> str:
        """Draws are counted for each of these."""
        return f"{self.model_.fingerprint(data)} {shift or {}} {dropout}"

    def interval(self, X: Data, level: float = 0.9) -> tuple[Data, Data]:
        """Give an interval for each gap of a table.

        Parameters
        ----------
        X : table
            Rows with the columns that were fitted.
        level : float, default 0.9
            The share of the true values that the intervals should hold.

        Returns
        -------
        low, high : table
            Two copies of X, whose gaps hold the ends of their intervals. A label is its fill in both. A gap that no
            held-out cell resembles stays blank in both.
        """
        rows, judged = self._judged(X, level)
        if np.isnan(judged.calibration.quantiles).any():
            raise InputError(f"too few numbers are observed to calibrate {level:.0%} intervals on")
        _warn(judged.notes)
        low, high = (as_given(X, rows.written(end)) for end in judged.ends())
        return low, high

    def filled_cells(self, X: Data, level: float = 0.9) -> pd.DataFrame:
        """List the fills of a table, each with its uncertainty.

        Parameters
        ----------
        X : table
            Rows with the columns that were fitted.
        level : float, default 0.9
            The share of the true values that the intervals should hold.

        Returns
        -------
        DataFrame
            A row for each filled cell: row, column, value, low, high, a label's probability, and the fill's source.
        """
        return self._judged(X, level)[1].cells()

    @property
    def rules_(self) -> list[str]:
        """What was found to hold exactly, such as "total = a + b"."""
        return findings.rules_found(self._table.codec) if self._table else []

    @property
    def schema_(self) -> dict[str, Any]:
        """Every decision with its reason, like the file of `gapless inspect --schema`. Pass it as `schema`.

        Once the imputer has drawn, it holds the columns' models too.
        """
        table = self._table
        return decisions(table.codec, table.context, Reading(), chosen_models(table)) if table else {}

    @property
    def roles_(self) -> dict[str, str]:
        """What each of a table's columns was taken to be."""
        if not self._table:
            return {}
        codec = self._table.codec
        return {name: column.role for name, column in zip(codec.names, codec.columns, strict=True)}

    @property
    def context_(self) -> dict[str, list[str]]:
        """The columns that are read as the time and as the groups, whether they were named or found."""
        return self._table.context.by_kind() if self._table and self._table.context else {}

    @property
    def shared_(self) -> dict[str, list[str]]:
        """The columns that the first file of `save` describes, each with the levels and marks that it names."""
        return shared_values(self._table.shared) if self._table and self._table.shared else {}

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the imputer as arrays and JSON, from which `load` runs no code.

        Parameters
        ----------
        path : str or Path
            The public file. Rows of the data, and anything else about one person, go in a second file, PATH.private.
        overwrite : bool, default False
            Replace files that exist.
        """
        check_is_fitted(self)
        model = replace(self.model_, options=self.model_.options | {"add_indicator": bool(self.add_indicator)})
        save_model(model, Path(path), overwrite)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        """Read an imputer that this or an earlier release saved.

        Parameters
        ----------
        path : str or Path
            The public file. The private one is read from beside it, and a warning says what is lost without it.
        device : {"auto", "cpu", "cuda"}, default "auto"
            Where networks run.

        Returns
        -------
        Imputer
            It is fitted, and gives the fills of the one that was saved.
        """
        model = load_model(Path(path), checked_run(0, device, 1, False).device)
        settings, run = model.method.settings.model_dump(exclude_defaults=True), model.method.run
        imputer = cls(model.name, run.seed, loss=run.loss, effort=run.effort, settings=settings or None, device=device)
        imputer.model_, imputer.add_indicator = model, model.options.get("add_indicator", False)
        imputer._drawn, imputer._draws_only = Counter(), False
        if isinstance(model, TableModel):
            codec = model.codec
            declared = codec.declared.model_dump(exclude_defaults=True)
            imputer.set_params(**{name: declared[name] for name in declared.keys() & imputer.get_params().keys()})
            remember_columns(imputer, range(len(codec.names)) if codec.unnamed else codec.names)
        if model.shortfall:
            warnings.warn(model.shortfall, stacklevel=2)
        return imputer

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = super().get_feature_names_out(input_features)
        flags = [f"missingindicator_{names[place]}" for place in self._codec.holed] if self.add_indicator else []
        return np.array([*names, *flags], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = self.settings if deep and isinstance(self.settings, Mapping) else {}
        return super().get_params(deep) | {f"{SETTING}{key}": value for key, value in own.items()}

    def set_params(self, **params: Any) -> Self:
        """`settings__k=3` changes one of the method's settings, and keeps the others."""
        super().set_params(**{name: value for name, value in params.items() if not name.startswith(SETTING)})
        if changed := {name.removeprefix(SETTING): value for name, value in params.items() if name.startswith(SETTING)}:
            self.settings = {**(self.settings or {}), **changed}
        return self

    @property
    def _table(self) -> TableModel | None:
        return self.model_ if isinstance(self.model_, TableModel) else None

    @property
    def _codec(self) -> FrameCodec:
        assert self._table
        return self._table.codec

    def _require_point_model(self) -> None:
        check_is_fitted(self)
        if self._draws_only:
            raise InputError("fit_sample trained this imputer for draws alone; for point fills, call fit")

    @property
    def _output(self) -> str:
        """What `set_output` asks for."""
        own = getattr(self, "_sklearn_output_config", {})
        return own.get("transform", get_config()["transform_output"])

    def _rows(self, X: Data) -> Data:
        """X, checked, with the rows that it skips if those are to be added."""
        data = checked_input(self, X, fitting=False)
        data = with_marked_gaps(data, self._codec.declared) if self._table else data
        return self._table.with_skipped(data) if self.add_rows and self._table else data

    def _typed_as(self, X: Data, filled: Data) -> Data:
        return typed_as(X, filled) if self.add_rows and isinstance(X, pd.DataFrame) else filled

    def _judged(self, X: Data, level: float) -> tuple[FrameRows, Judged]:
        self._require_point_model()
        if not self._table:
            raise InputError(NO_INTERVALS)
        require_intervals(self._table, level)
        rows = self._table.rows_of(self._rows(X))
        return rows, Judged.of_frame(self._table, rows, level)

    def _assuming(self, dropout: Dropout | None) -> TableModel | None:
        """The model of a table, whose draws make this assumption."""
        if dropout is None:
            return self._table
        if not isinstance(dropout, Dropout):
            raise InputError(f"dropout is {dropout!r}; allowed: gapless.Dropout(outcome, arm, reference, assumption)")
        if not self._table:
            raise InputError("dropout is for a table of patients, and these data are images")
        return replace(self._table, dropout=dropout)

    def _copies(self, data: Data, wanted: Wanted, dropout: Dropout | None = None) -> list[Data]:
        """The point fill or the draws. It warns of all that was left or dropped."""
        if not (table := self._assuming(dropout)):
            model = self.model_
            return model.draws(data, wanted.draws, shift=wanted.shift) if wanted.draws else [model.fill(data)]
        copies, notes = table.copies(data, wanted)
        kept = findings.left_alone(table.codec, copies[0])
        notes += findings.never_together(table.codec) if wanted.draws else []
        _warn([*notes, *(f"column {name!r} keeps its gaps: it is {reason}" for name, reason in kept)])
        return copies

    def _repr_html_(self) -> str:
        """In a notebook, a fitted table's columns take the place of scikit-learn's diagram."""
        return described(self._table) if self.__sklearn_is_fitted__() and self._table else estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; allowed: a whole number from {least}")


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)
