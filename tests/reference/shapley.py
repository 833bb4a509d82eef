"""Shapley values from their definition, by trying every coalition."""

from itertools import combinations
from math import comb

import numpy as np


def brute_force_shapley(predict, row, background):
    count = len(row)

    def worth(coalition):
        mixed = background.copy()
        mixed[:, list(coalition)] = row[list(coalition)]
        return predict(mixed).astype(float).mean()

    worths = {frozenset(c): worth(c) for size in range(count + 1) for c in combinations(range(count), size)}
    values = np.zeros(count)
    for coalition, without in worths.items():
        for feature in set(range(count)) - coalition:
            values[feature] += (worths[coalition | {feature}] - without) / (
                count * comb(count - 1, len(coalition))
            )
    return values
