"""A paragraph for a paper's methods section, on the run that was made."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gapless.base.version import VERSION
from gapless.base.words import counted, listed, listed_whole
from gapless.engine.tables.model import TableModel
from gapless.engine.trust.agreement import apart
from gapless.methods.chained.chains import AGREED, CHAINS
from gapless.methods.chained.column_model import ColumnModel
from gapless.methods.chained.conditionals import Conditional, Outcome, measurement
from gapless.methods.chained.formula_terms import FormulaTerms
from gapless.methods.chained.freezing import family_of
from gapless.methods.chained.hazards import HazardModel
from gapless.methods.chained.marginals import Role
from gapless.methods.chained.planning import StepModel
from gapless.methods.chained.sampler import Part
from gapless.methods.chained.wording import is_stated, mean_regressions, varying_slopes

MOST_NAMED = 20  # variables in one list
FAMILIES = {
    "linear": "Bayesian linear regression",
    "log_linear": "Bayesian linear regression on a logarithmic scale",
    "logistic": "logistic regression",
    "ordinal": "continuation-ratio logistic regression",
    "count": "negative binomial regression",
    "two_part": "two-part regression",
    "donors": "donor sampling by extremely randomised trees",
}


def methods_paragraph(model: TableModel, holed: Sequence[int], draws: int, shift: Mapping[object, float]) -> str:
    """`holed` are the columns of the matrix that were drawn."""
    names, parts = model.modelled_names, model.method.sampler_parts()
    if not holed:
        return "No value was imputed."
    but = ", except as described below" if shift or model.dropout or model.codec.censored else ""
    sentences = [
        f"Missing values of {_named(names[j] for j in holed)} were imputed in {counted(draws, 'data set')} with "
        f"gapless {VERSION} (seed {model.method.run.seed}). They were assumed to be missing at random{but}."
    ]
    results = [part.origins[relation[0]] for part in parts for relation in part.sampler.layout.relations]
    derived = [j for j in holed if j in (results or [relation[0] for relation in model.codec.layout.relations])]
    chained = {part.origins[step.column] for part in parts for step in part.sampler.models}
    by_process = [names[j] for j in holed if j not in chained and j not in derived]
    knows_groups = any(part.visits or part.sampler.groups is not None for part in parts)
    if model.context and by_process and not knows_groups and not model.codec.layout.plan.states_models:
        over = f" over {model.context.time}" if model.context.time else ""
        within = f" within each {' and '.join(model.context.group)}" if model.context.group else ""
        sentences.append(
            f"Values of {_named(by_process)} were drawn jointly from a Gaussian process{over}{within}, with its "
            "parameters drawn for each data set by a Bayesian bootstrap."
        )
    if drawn := [j for j in holed if j in chained and j not in derived]:
        sentences += _ChainedEquations(model, parts, drawn).sentences()
    if derived:
        sentences.append(f"Values of {_named(names[j] for j in derived)} were derived from other variables by rule.")
    if model.codec.censored:
        censored = _named(names[j] for j in model.codec.censored)
        sentences.append(f"Censored values of {censored} were drawn within their bounds, under a censored likelihood.")
    sentences += [model.dropout.describe()] if model.dropout else []
    sentences += [f"The imputed values of {name} were then shifted by {amount:+g}." for name, amount in shift.items()]
    return " ".join(sentences)


def _named(names: Iterable[str]) -> str:
    return listed([*dict.fromkeys(names)], MOST_NAMED)


def _family(model: StepModel | ColumnModel) -> str:
    own, family = model.own if isinstance(model, Conditional) else model, family_of(model)
    is_nested = family == "logistic" and isinstance(own, ColumnModel) and len(own.logits) > 1
    return "nested " * is_nested + FAMILIES[family]


@dataclass(frozen=True)
class _ChainedEquations:
    """The sentences on the columns that those have drawn."""

    model: TableModel
    parts: Sequence[Part]
    drawn: Sequence[int]

    def sentences(self) -> list[str]:
        details = self._families(), self._choices(), self._noise(), self._slopes(), self._compatibility()
        return [self._design(), *(each for some in details for each in some), *self._filters(), self._convergence()]

    def _names(self, columns: Iterable[int]) -> str:
        return _named(self.model.modelled_names[j] for j in sorted(columns))

    @cached_property
    def _models(self) -> list[tuple[Part, int, StepModel]]:
        """Each with its column of the table's matrix."""
        every = [
            (part, part.origins[step.column], each) for part in self.parts for step, each in part.sampler.models.items()
        ]
        return [each for each in every if each[1] in self.drawn]

    @cached_property
    def _regressions(self) -> list[tuple[Part, Outcome]]:
        """The columns' own, and those of their outcomes."""
        conditionals = [(part, each) for part, _, each in self._models if isinstance(each, Conditional)]
        return [(part, own) for part, each in conditionals for own in (each.own, *each.outcomes)]

    def _design(self) -> str:
        plan, first, context = self.model.codec.layout.plan, self.parts[0], self.model.context
        size = counted(sum(len(part.sampler.x) for part in self.parts), "subject" if first.visits else "row")
        text = f"Imputation was by chained equations, fitted to {size}"
        if plan.by is not None:
            text += f" and separately for each level of {plan.names[plan.by]}"
        if first.visits:
            text += f", with each of the {first.visits} visits as a variable of its own"
            text += ", so that their covariance was unstructured"
        elif first.sampler.groups is not None and context:
            text += f", with a random intercept for each {' and '.join(context.group)}"
        return text + "."

    def _families(self) -> Iterator[str]:
        columns: dict[str, set[int]] = {}
        for _, j, each in self._models:
            columns.setdefault(_family(each), set()).add(j)
        families = [f"{family} (for {self._names(own)})" for family, own in columns.items()]
        yield f"The imputation {'models were' if len(families) > 1 else 'model was'} {listed_whole(families)}."
        if sum(map(len, columns.values())) > len(self.drawn):
            yield "A variable that is listed more than once had different models in different parts of the data."

    def _choices(self) -> Iterator[str]:
        """What was specified, and what was left to the data."""
        plan = self.model.codec.layout.plan
        explained = {each.responses[0] for each in plan.analyses if not each.formula.event}
        of_family = {j for j in self.drawn if plan.of(j).model}
        of_terms = {j for j in self.drawn if plan.of(j).predictors or j in explained}
        specified = [("type of model was", of_family), ("predictors were", of_terms)]
        for subject, columns in (
            [("type of model and its predictors were", of_terms)] if of_family == of_terms else specified
        ):
            if columns:
                which = "every imputed variable" if len(columns) == len(self.drawn) > 1 else self._names(columns)
                yield f"The {subject} specified for {which}."
        if len(of_terms) < len(self.drawn):
            used = {
                origin
                for part in self.parts
                for j, origin in enumerate(part.origins)
                if j not in part.sampler.columns.unused
            }
            yield (
                f"{'In the other models, the' if of_terms else 'The'} candidate predictors were {self._names(used)}, "
                "and any non-linear terms and interactions were chosen from the data."
            )

    def _noise(self) -> Iterator[str]:
        found = [(j, measurement(each.own)) for _, j, each in self._models if isinstance(each, Conditional)]
        if unequal := {j for j, each in found if each and (each.variance or each.row_scale)}:
            yield f"The residual variance of {self._names(unequal)} depended on other variables."
        if empirical := {j for j, each in found if each and each.shape}:
            yield f"The errors of {self._names(empirical)} followed the empirical distribution of the residuals."

    def _slopes(self) -> Iterator[str]:
        slopes = []
        for part, each in self._regressions:
            names = part.sampler.layout.plan.names
            if varying := varying_slopes(each, part.sampler.columns, names):
                slopes.append(f"for {names[each.columns[0]]} (on {varying})")
        if slopes:
            yield f"There were random slopes in the models {_named(slopes)}."

    def _compatibility(self) -> Iterator[str]:
        analyses = self.model.codec.layout.plan.analyses
        explained = set(analyses[0].responses) if analyses else set()
        if fitted := [
            (part, each)
            for part, each in self._regressions
            if part.origins[each.columns[0]] in explained and is_stated(each)
        ]:
            yield self._analysis(fitted)
        weighed: dict[str, set[int]] = {}
        for part, j, each in self._models:
            for outcome in each.outcomes if isinstance(each, Conditional) else ():
                if explained.isdisjoint(columns := [part.origins[column] for column in outcome.columns]):
                    kind = "a proportional hazards model" if isinstance(outcome, HazardModel) else "a model"
                    names = _named(self.model.modelled_names[column] for column in columns)
                    weighed.setdefault(f"{kind} for {names}", set()).add(j)
        if weighed:
            pairs = "; ".join(f"{self._names(own)} with {outcome}" for outcome, own in [*weighed.items()][:MOST_NAMED])
            pairs += f"; and others with {len(weighed) - MOST_NAMED} more" * (len(weighed) > MOST_NAMED)
            yield f"Some variables were imputed compatibly with a model for others (Bartlett et al. 2015): {pairs}."

    def _analysis(self, fitted: Sequence[tuple[Part, Outcome]]) -> str:
        causes = {each.pair.event for _, each in fitted if isinstance(each, HazardModel)}
        kinds = [_family(each) for _, each in fitted if isinstance(each, ColumnModel)]
        if causes:
            kinds = [f"{'cause-specific ' * (len(causes) > 1)}proportional hazards with a piecewise constant baseline"]
        has_auxiliaries = any(
            (part.sampler.columns.roles[regression.terms.features] != Role.GROUP_MEAN).any()
            for part, each in fitted
            for regression in mean_regressions(each)
            if isinstance(regression.terms, FormulaTerms)
        )
        formula = self.model.codec.layout.plan.analyses[0].formula.text
        return (
            f"The imputations were compatible with the analysis model {formula} (Bartlett et al. 2015), which was "
            f"fitted as {listed_whole([*dict.fromkeys(kinds)], ' or ')}"
            f"{', with other variables added as auxiliary predictors' * has_auxiliaries}."
        )

    def _filters(self) -> Iterator[str]:
        if asked := {each.follow_up for each in self.model.codec.layout.plan.filters}.intersection(self.drawn):
            yield (
                f"Values of {self._names(asked)} were imputed only where the answer to the filter question, observed "
                "or imputed, let them apply."
            )

    def _convergence(self) -> str:
        chains = [part.sampler.chains for part in self.parts if part.sampler.chains.r_hats]
        if not chains:
            return "These variables were complete in the rows to which the models were fitted."
        lengths = [len(each.traces) - each.planned for each in chains]
        length = f"{min(lengths)} to " * (min(lengths) < max(lengths)) + counted(max(lengths), "iteration")
        text = f"After {chains[0].planned} iterations that set up the models, {CHAINS} chains ran for {length}"
        if columns := apart(self.model, str):
            return f"{text}. They had not converged by then: split R-hat was {AGREED} or more for {columns}."
        return f"{text}, and the highest split R-hat was {max(max(each.r_hats.values()) for each in chains):.2f}."
