"""The part of a table's codec that says nothing about one person."""

import numpy as np

from gapless.codecs.table.columns import FEWEST_PEOPLE, Category, Column, Number, Passed, Withheld
from gapless.codecs.table.frames import FrameCodec


def shared_codec(codec: FrameCodec) -> tuple[FrameCodec, np.ndarray]:
    """The codec without keys, ranges, rare labels and columns that few people have; and which of the matrix's
    one-hot columns stand for the last two."""
    shared = codec.changed(columns=list(map(_shared, codec.columns)), lookups={})
    private = np.zeros(len(codec.layout.owner), bool)
    for j, (_, column) in enumerate(shared.modelled):
        block = private[codec.layout.block(j)]
        if isinstance(column, Category):
            block[[rank for rank in column.rare if rank < len(block)]] = True
        elif isinstance(column, Withheld):
            block[:] = True
    return shared, private


def _shared(column: Column) -> Column:
    if isinstance(column, Passed):
        return column.model_copy(update={"labels": []})
    if isinstance(column, Number) and column.people >= FEWEST_PEOPLE:
        return column.model_copy(update={"seen": None})
    if isinstance(column, Category) and 0 not in column.rare:
        rare = set(column.rare)
        labels = [None if rank in rare else label for rank, label in enumerate(column.labels)]
        return column.model_copy(update={"labels": labels})
    return Withheld(levels=column.levels)
