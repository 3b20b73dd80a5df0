"""A quick least-squares fit of an item, to tell which predictors matter and how much."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg

from gapsmooth.survey.regressors import Coding, rank_scores
from gapsmooth.survey.sample import SKETCH_STREAM, Sample

# Rows times predictors that a sketch reads. It takes a random subsample of a larger table.
MOST_CELLS = 2_000_000
# Nearly all that predictors say about a category lies in its first few discriminant directions.
MOST_SCORES = 3


class Sketch:
    """Ridge regression on each predictor's levels, or its rank and that squared, and on its gaps.

    Attributes
    ----------
    rows, responded
        The positions of the rows used, and which of them answered.
    matrix, spans
        Their centred regressors, and each predictor's columns there. A predictor's last marks its gaps.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, rows = sample, np.flatnonzero(sample.sampled)
        most = MOST_CELLS // len(sample.features.columns)
        if len(rows) > most:
            # Respondents are taken first if they are rare, so that there is something to fit.
            order = sample.generator(SKETCH_STREAM).permutation(rows)
            rows = np.union1d(order[:most], order[sample.donors[order]][: most // 10])
        self.rows, self.responded = rows, sample.donors[rows]
        features, blocks = sample.features.take(rows), []
        self.gaps = np.isnan(features.values)
        for column, block, gaps in zip(
            features.columns, Coding.of(features).blocks(features, ranks=True), self.gaps.T, strict=True
        ):
            block = block if column.kind == "unordered" else np.hstack([block, block**2])
            if not gaps.all():
                block = (block - block[~gaps].mean(axis=0)) * ~gaps[:, None]
            blocks.append(np.column_stack([block, gaps - gaps.mean()]))
        stops = np.cumsum([block.shape[1] for block in blocks])
        self.spans = [
            np.arange(stop - block.shape[1], stop) for stop, block in zip(stops, blocks, strict=True)
        ]
        self.matrix = np.hstack(blocks)

    @cached_property
    def training(self) -> np.ndarray:
        own = self.matrix[self.responded]
        return own - own.mean(axis=0)

    @cached_property
    def gram(self) -> np.ndarray:
        return _ridged(self.training)

    @cached_property
    def level_scores(self) -> np.ndarray:
        """Numbers for the levels (levels by scores), of variance 1, that the predictors predict best."""
        sample = self.sample
        assert sample.levels is not None
        if sample.column.kind == "ordered":
            return rank_scores(sample.levels, np.sort(sample.answers))[:, None]
        shares = sample.outcomes_of(sample.answers).mean(axis=0)
        scaled = (sample.outcomes_of(sample.y[self.rows[self.responded]]) - shares) / np.sqrt(shares)
        moments = self.training.T @ scaled
        # The constant score says nothing, and is pushed to the end.
        explained = moments.T @ linalg.solve(self.gram, moments) - np.outer(np.sqrt(shares), np.sqrt(shares))
        axes = linalg.eigh(explained)[1][:, ::-1]
        return axes[:, : min(len(shares) - 1, MOST_SCORES)] / np.sqrt(shares)[:, None]

    @cached_property
    def targets(self) -> np.ndarray:
        """The respondents' answers as standardised columns."""
        sample, y = self.sample, self.sample.y[self.rows[self.responded]]
        values = sample.outcomes_of(y) @ self.level_scores if sample.has_many_levels else y[:, None]
        return _standardised(values)

    def strongest(self, count: int, among: Sequence[int]) -> list[int]:
        """Predictors by forward selection, for the item and its square, in which interactions show."""
        targets = np.hstack([self.targets, _standardised(rank_scores(self.targets[:, 0])[:, None] ** 2)])
        gram, moments = self.gram.copy(), self.training.T @ targets
        noise = targets.shape[1] - np.sum(moments * linalg.solve(gram, moments)) / len(targets)
        left = {position: self.spans[position] for position in among}
        chosen: list[int] = []

        def gain(position: int) -> float:
            span = left[position]
            explained = np.sum(moments[span] * np.linalg.solve(gram[np.ix_(span, span)], moments[span]))
            return float(explained - noise * (len(span) - 1))

        while left and len(chosen) < count:
            chosen.append(max(left, key=gain))
            span = left.pop(chosen[-1])
            slopes = np.linalg.solve(gram[np.ix_(span, span)], gram[span])
            moments, gram = moments - slopes.T @ moments[span], gram - gram[:, span] @ slopes
        return sorted(chosen)


def _ridged(matrix: np.ndarray) -> np.ndarray:
    """X'X plus the ridge of a prior in which the columns together explain as much as they leave."""
    gram = matrix.T @ matrix
    return gram + np.eye(len(gram)) * max(np.trace(gram) / len(matrix), 1.0)


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return centred / np.where(np.ptp(values, axis=0) > 0, centred.std(axis=0), 1.0)
