"""A user's scikit-learn regressor, in place of the Gaussian process of `bayes`."""

import inspect
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.errors import InputError
from mdts_workflows.search.bayes.random_features import one_hot
from mdts_workflows.search.settings import RegressorSettings

_RESAMPLES = 8
_CHUNK = 50_000


class Regressor:
    """Fitted anew for each proposal, on one-hot patterns. The user's object is never changed."""

    def __init__(self, given: Any, candidates: Pattern, species: int, starts: int) -> None:
        if isinstance(given, type) or not hasattr(given, "fit"):
            is_live = callable(given)
            given = given() if is_live else RegressorSettings.parse(given, "options").create()
        if not all(hasattr(given, name) for name in ("fit", "predict", "get_params")):
            raise InputError(f"options.regressor: {given!r:.80} is not a scikit-learn regressor")
        self._template, self._candidates, self._species = given, candidates, species
        # Wrong arguments show only in a fit, and should not wait for the first results.
        rng = np.random.default_rng(0)
        with warnings.catch_warnings(action="ignore"):
            self._fit(rng.choice(candidates, starts), rng.normal(size=starts), rng)

    def sample(self, patterns: Pattern, merits: Floats, rng: np.random.Generator) -> Floats:
        """Every candidate's merit by one fit to a bootstrap sample."""
        drawn = rng.integers(len(merits), size=len(merits))
        return self._predict(self._fit(patterns[drawn], merits[drawn], rng))

    def predict(
        self, patterns: Pattern, merits: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Mean and deviation: the model's own, else over a forest's trees, else by bootstrap."""
        if "return_std" in inspect.signature(self._template.predict).parameters:
            mean, deviation = self._predict(self._fit(patterns, merits, rng), return_std=True)
            return mean, deviation
        if isinstance(self._template, RandomForestRegressor | ExtraTreesRegressor):
            draws = map(self._predict, self._fit(patterns, merits, rng).estimators_)
        else:
            draws = map(self.sample, *([item] * _RESAMPLES for item in (patterns, merits, rng)))
        moments = np.zeros((3, len(self._candidates)))
        for draw in draws:
            moments += np.ones_like(draw), draw, draw**2
        mean, square = moments[1:] / moments[0]
        return mean, np.sqrt((square - mean**2).clip(0))

    def _fit(self, patterns: Pattern, merits: Floats, rng: np.random.Generator) -> Any:
        model, seed = clone(self._template), int(rng.integers(2**31))
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed))
        try:
            return model.fit(one_hot(patterns, self._species), merits)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"options.regressor: {model!r:.80} cannot be fitted: {error}"
            ) from None

    def _predict(self, model: Any, **keywords: bool) -> Floats:
        chunks = np.array_split(self._candidates, 1 + len(self._candidates) // _CHUNK)
        predictions = [model.predict(one_hot(c, self._species), **keywords) for c in chunks]
        return np.concatenate(predictions, axis=-1, dtype=float)
