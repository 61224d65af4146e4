"""The parts of `auto` on a table. Each can be chosen, and so can be measured by leaving it out."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gapless.base.settings import Settings

LearnerName = Literal["gaussian", "network", "neighbours", "trees", "mixtures"]
ConditionalModel = Literal["regression", "ordinal", "count", "two_part", "donors"]
Component = Literal["process", "interpolation", "cycles", "network", "rows"]
EnsembleRefinement = Literal[
    "ridge_search", "extrapolation", "shrinkage", "log_mean", "detection", "noise_model", "gap_weights"
]
SamplerRefinement = Literal[
    "outcomes", "outcome_priors", "hazards", "second_order", "row_scale", "residual_shape", "blocks", "table_donors"
]
Refinement = Literal[EnsembleRefinement, SamplerRefinement]


def _listed(value: Any) -> Any:
    """One name stands for a list of one."""
    return [value] if isinstance(value, str) else value


class AutoSettings(Settings):
    """A list that is not given holds all of its parts."""

    #: The learners of a table's ensemble. By default, all that suit its size.
    learners: Annotated[list[LearnerName], BeforeValidator(_listed), Field(min_length=1)] | None = None
    #: The conditional models that may draw a column. By default, all.
    models: Annotated[list[ConditionalModel], BeforeValidator(_listed), Field(min_length=1)] | None = None
    #: The components of a series' point fills. By default, all.
    components: Annotated[list[Component], BeforeValidator(_listed), Field(min_length=1)] | None = None
    #: The learners and refinements to leave out.
    without: Annotated[list[Literal[LearnerName, Refinement]], BeforeValidator(_listed)] = []

    def has_learner(self, name: LearnerName) -> bool:
        return name in (self.learners or [name]) and name not in self.without

    def has_model(self, name: ConditionalModel) -> bool:
        return self.models is None or name in self.models

    def has_component(self, name: Component) -> bool:
        return self.components is None or name in self.components

    def refines(self, name: Refinement) -> bool:
        return name not in self.without
