"""What every strategy must do."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from mdts_workflows.search.search import Search
from mdts_workflows.testing.examples import drive, energy, row
from mdts_workflows.testing.strategies import StrategyContract
from tests.search.climber import Climber

LEARNERS = {
    "guided": {"strategy": "guided"},
    "mdts": {"strategy": "mdts"},
    "bayes": {"strategy": "bayes", "effort": 0.1},
    "bayes-ei": {"strategy": "bayes", "effort": 0.1, "options": {"acquisition": "ei"}},
    "bayes-pi": {"strategy": "bayes", "effort": 0.1, "options": {"acquisition": "pi"}},
    "forest": {"strategy": "bayes", "options": {"regressor": RandomForestRegressor(5)}},
    "own": {"strategy": Climber},
}
STRATEGIES = {**LEARNERS, "random": {"strategy": "random"}, "all": {"strategy": "exhaustive"}}
ROW = row()


class TestStrategies(StrategyContract):
    @pytest.fixture(params=STRATEGIES, autouse=True)
    def _choose(self, request):
        self.settings = STRATEGIES[request.param]


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("goal", ["min", "max"])
def test_a_learner_moves_towards_the_goal(name, goal):
    values = [energy(ROW.decode(pattern)) for pattern in ROW.space.all_patterns(1000)]
    budget = 100 if name == "mdts" else 40
    late = [
        energy(c.labels) for c in drive(Search(ROW, goal=goal, budget=budget, **LEARNERS[name]))
    ]
    gain = (np.mean(late[budget // 2 :]) - np.mean(values)) / np.std(values)
    assert gain * (1 if goal == "max" else -1) > 0.5  # chance gives 0 ± 0.2
