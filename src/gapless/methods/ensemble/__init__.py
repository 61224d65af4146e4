"""`auto`'s point fills for a table: a stacked ensemble of learners, each of which predicts every cell of a row.

learner.py says what a learner is, and learners.py lists them. fitting.py trains and stacks them, and model.py fills.
Under the absolute loss, medians.py turns the stacked means into medians.

A constant that is called "tuned" was chosen by the error on hidden cells of public UCI tables, as the cheapest value
that did about as well as any.
"""
