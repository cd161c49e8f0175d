"""Bayesian optimisation over the list of all distinct patterns, as COMBO does it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import ndtr

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import AnyCase, Settings
from mdts_workflows.search.bayes.random_features import RandomFeatures
from mdts_workflows.search.strategy import Proposal, SearchContext

_FEATURES = 1000  # at the default effort
_MOST_BELIEVED = 100  # pending trials that the acquisition steers clear of


class _Options(Settings):
    acquisition: Annotated[Literal["thompson", "ei", "pi"], AnyCase]
    starts: Annotated[int, Field(ge=2)]


class Bayes:
    """`acquisition` is "thompson", "ei" or "pi"; the first `starts` results are random.

    With a `regressor`, the default acquisition is "ei".
    """

    def __init__(
        self,
        context: SearchContext,
        acquisition: str | None = None,
        regressor: Any = None,
        starts: int = 10,
    ) -> None:
        if not context.goal.is_plain:
            raise InputError(
                "the strategy 'bayes' seeks the lowest or highest of one output, with no limits; "
                f"for {context.goal.describe()}, use 'guided'"
            )
        acquisition = acquisition or ("thompson" if regressor is None else "ei")
        self._options = _Options.parse({"acquisition": acquisition, "starts": starts}, "options")
        self._context = context
        self._listing = context.unseen.require_listing("bayes")
        self._species = len(context.problem.species)
        self._regressor = None
        if regressor is not None:
            from mdts_workflows.search.bayes.regressor import Regressor

            self._regressor = Regressor(
                regressor, self._listing, self._species, self._options.starts
            )
        self._fitted_to = 0
        self._model: RandomFeatures | None = None
        self._learnt: set[int] = set()
        self._changed: set[int] = set()
        self._centre, self._scale = 0.0, 1.0

    def observe(self, numbers: Sequence[int]) -> None:
        self._changed.update(numbers)
        if not self._learnt.isdisjoint(numbers):
            self._model = None

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        history, rows = self._context.history, self._context.unseen.rows()
        done = np.flatnonzero(~np.isnan(history.merits))
        if len(done) < self._options.starts or not len(rows):
            return None
        pending = self._patterns(sorted(history.pending)[-_MOST_BELIEVED:])
        is_sampled = self._options.acquisition == "thompson"
        if self._regressor is None:
            model = self._updated_model(done)
            belief = (model.sample(rng), None) if is_sampled else model.predict(pending)
        else:
            self._standardise(done)
            # A pending trial is taken for an average one, which turns the next away from it.
            patterns = np.concatenate([self._patterns(done), pending])
            known = patterns, np.pad(self._merits(done), (0, len(pending))), rng
            regressor = self._regressor
            belief = (regressor.sample(*known), None) if is_sampled else regressor.predict(*known)
        mean, deviation = belief
        scores = mean[rows]
        if deviation is not None:
            scores = self._improvement(scores - self._merits(done).max(), deviation[rows])
        row = rng.choice(rows[scores == scores.max()])
        if self._model is not None:
            expected, spread = self._model.predict_one(self._listing[row])
        elif deviation is not None:
            expected, spread = mean[row], deviation[row]
        else:
            return Proposal(self._listing[row])
        prediction = self._centre + self._scale * expected, self._scale * spread
        return Proposal(self._listing[row], prediction=prediction)

    def _improvement(self, gain: Floats, deviation: Floats) -> Floats:
        deviation = deviation.clip(1e-9)
        z = gain / deviation
        if self._options.acquisition == "pi":
            return z  # ranks as the probability does, and cannot underflow
        expected: Floats = deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
        return expected

    def _updated_model(self, done: NDArray[np.intp]) -> RandomFeatures:
        """The kernel is refitted at fixed counts of results, with rank-one updates between."""
        count = self._options.starts
        while (following := count + max(5, count // 5)) <= len(done):
            count = following
        if self._model is None or count != self._fitted_to:
            self._standardise(done[:count])
            results = self._patterns(done[:count]), self._merits(done[:count])
            features = int(np.clip(_FEATURES * np.sqrt(self._context.effort()), 200, 4000))
            rng = np.random.default_rng([self._context.seed, count, 1])
            self._model = RandomFeatures(self._listing, self._species, features, results, rng)
            self._fitted_to, self._learnt, self._changed = count, set(), set(done.tolist())
        history = self._context.history
        new = [number for number in sorted(self._changed) if history.states[number] == "done"]
        errors = self._scaled(np.nan_to_num(history.errors[new]))
        self._model.learn(self._patterns(new), self._merits(new), errors)
        self._learnt.update(new)
        self._changed = set()
        return self._model

    def _standardise(self, numbers: NDArray[np.intp]) -> None:
        merits = self._context.history.merits[numbers]
        low, self._centre, high = np.quantile(merits, [0.16, 0.5, 0.84])
        self._scale = (high - low) / 2 or np.ptp(merits) or 1.0

    def _merits(self, numbers: NDArray[np.intp] | list[int]) -> Floats:
        """In units of their spread, with wild values drawn in so that they spoil no fit."""
        merits = self._scaled(self._context.history.merits[numbers] - self._centre)
        tamed: Floats = merits.clip(-4, 8) + np.log1p((merits - 8).clip(0))
        return tamed

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled: Floats = (values / self._scale).clip(-1e100, 1e100)
        return scaled

    def _patterns(self, numbers: NDArray[np.intp] | list[int]) -> Pattern:
        """As the listing has them."""
        patterns = self._context.history.patterns[numbers]
        return self._context.symmetry.canonical(patterns) if len(patterns) else patterns
