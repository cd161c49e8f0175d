import sys

import numpy as np
import pytest

from mdts_workflows import Problem, Search


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("strategy", ["guided", "bayes", "mdts"])
def test_values_near_the_largest_float_stop_no_search(strategy):
    search = Search(Problem.from_positions(12, {"a": 6, "b": 6}), strategy=strategy, effort=0.1)
    rng = np.random.default_rng(0)
    tiny, huge = 1e-12 * rng.random(14), 1e300 * rng.uniform(-1, 1, 4)
    for value in [*tiny, *huge, sys.float_info.max, -sys.float_info.max, -sys.float_info.max, 0]:
        search.tell(search.ask(1)[0], value, 1e300 if value > 1 else None)
    assert search.history.states[18:21].tolist() == ["failed"] * 3
    assert np.nanmin(search.history.values_of("value")) == huge.min()
