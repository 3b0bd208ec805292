"""Combines embedding similarity with the keyword score. Needs numpy, from the `semantic` extra."""

from collections.abc import Mapping
from math import log

import numpy as np

from ctxwatch.search.rank import Shape

_FROM_QUESTION = 0.6
_FROM_NEXT = 0.4
_LENGTH_GAIN = 0.6
_USUAL_CHARS, _LONG_CHARS = 150, 400
_COSINE_SPREAD = 0.1  # a floor on the standard deviation, for very short sessions
_NEAR = 0.3  # below this cosine, a message without the query's words is about something else
_WORD_SHARE = 0.5
_FEWEST_ITEMS, _MOST_ITEMS = 50, 600


class Closeness:
    def __init__(self, query: bytes, vectors: Mapping[int, bytes]) -> None:
        matrix = np.frombuffer(b"".join([query, *vectors.values()]), np.int8).astype(np.float32)
        matrix = matrix.reshape(len(vectors) + 1, -1)
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
        cosines = matrix[1:] @ matrix[0]
        self._cosines = dict(zip(vectors, cosines.tolist(), strict=True))
        self._mean, self._spread = float(cosines.mean()), max(float(cosines.std()), _COSINE_SPREAD)

    def nearest(self, count: int) -> list[int]:
        """The most similar items, each with the item after it, which may be its answer."""
        best = sorted(self._cosines, key=self._cosines.__getitem__)[-count:]
        return [item + step for item in best for step in (0, 1)]

    def is_near(self, item: int) -> bool:
        return bool(self._cosines.get(item, 0) >= _NEAR)

    def fuse(
        self, by_words: Mapping[int, float], shapes: Mapping[int, Shape], total: int
    ) -> dict[int, float]:
        """Add the z-scores of keywords and similarity. Rank fusion would lose the margins."""
        squares = sum(score * score for score in by_words.values())
        spread = (squares / min(_MOST_ITEMS, max(_FEWEST_ITEMS, total))) ** 0.5 or 1
        fused = {}
        for item, shape in shapes.items():
            if item not in by_words and not self.is_near(item):
                continue
            meaning = 0.0
            if item in self._cosines:
                before = shapes.get(item - 1)
                carried = _FROM_QUESTION * self._standard(item - 1) if before and before.asks else 0
                meaning = self._standard(item) + carried + _FROM_NEXT * self._standard(item + 1)
                meaning += _LENGTH_GAIN * log(min(shape.chars, _LONG_CHARS) / _USUAL_CHARS)
            score = _WORD_SHARE * by_words.get(item, 0) / spread + (1 - _WORD_SHARE) * meaning / 1.3
            fused[item] = float(np.logaddexp(0, score))  # positive, as later steps multiply it
        return fused

    def _standard(self, item: int) -> float:
        return float((self._cosines.get(item, self._mean) - self._mean) / self._spread)
