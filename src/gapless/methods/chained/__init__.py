"""Multiple imputation for tables, by chained equations. docs/methods/chained-equations.md states the model.

`sampler` is the way in. It runs the `chains`, whose `planning` gives each incomplete column a model:

- a `column_model` of one of the `families`, made of `regression`s whose terms come from `term_search`;
- perhaps weighed by the models of its `outcomes`, as in `conditionals`;
- or `donors`, where `donor_validation` prefers them.
"""
