"""What a row's group and its neighbours in time say about its gaps.

The methods        auto, interpolate, locf and windows (`dae`), on the contract in method
Which context      screen and trial choose the time and the groups, against row_baseline
The rows           pieces, timeline, columns, scales and memory
Validation         holdout chooses the cells, and resemblance weights them so that they stand for the gaps
The process        process is the model, with the mean of calendar and periodogram, and the covariance of kernels.
                   vecchia, kalman and blocks solve it. stochastic_em fits it, by estimators and variogram.
`auto`'s fills     predictors trains the smoother, and the network of neural. point_model stacks them with the row
                   model, by the weights that fitting takes from validation. guard and straight_lines keep the fills
                   plausible, and uncertainty says how wrong one may be.
`auto`'s draws     paths, products and two_part

A segment is a run of rows that may inform each other: a group, or a part of a long one. The row model is `auto` on
single rows. In formulas and names, x is a table's matrix and y its one-hot form.
"""
