import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mdts_workflows.errors import InputError
from mdts_workflows.search.bayes.cholesky import add_outer_product
from mdts_workflows.search.bayes.random_features import RandomFeatures
from mdts_workflows.search.search import Search
from mdts_workflows.testing.examples import drive, energy, row

ROW = row()
PATTERNS = ROW.space.all_patterns(1000)[np.random.default_rng(0).permutation(924)]
VALUES = np.array([energy(ROW.decode(pattern)) for pattern in PATTERNS])
MERITS = (VALUES - VALUES.mean()) / VALUES.std()


def model(step, known=60, error=0.0):
    results = PATTERNS[:known], MERITS[:known]
    made = RandomFeatures(PATTERNS, 2, 400, results, np.random.default_rng(0))
    for start in range(0, known, step):
        rows = slice(start, start + step)
        made.learn(PATTERNS[rows], MERITS[rows], np.full(step, error))
    return made


def test_a_rank_one_update_equals_a_new_factorisation():
    rows = np.random.default_rng(0).normal(size=(30, 8))
    upper = np.eye(8)
    for vector in rows:
        add_outer_product(upper, vector)
    assert upper == pytest.approx(np.linalg.cholesky(np.eye(8) + rows.T @ rows).T)


def test_learning_one_by_one_equals_learning_at_once():
    singly, together = (np.array(model(step).predict(PATTERNS[:0])) for step in (1, 60))
    assert singly == pytest.approx(together, abs=1e-4)


def test_the_model_predicts_unseen_patterns_with_honest_deviations():
    mean, deviation = (values[60:] for values in model(60).predict(PATTERNS[:0]))
    assert np.corrcoef(mean, MERITS[60:])[0, 1] > 0.9
    assert 0.5 < np.std((mean - MERITS[60:]) / deviation) < 2


def test_thompson_draws_have_the_posteriors_mean_and_deviation():
    fitted, rng = model(60), np.random.default_rng(0)
    draws = np.array([fitted.sample(rng)[100:110] for _ in range(400)])
    mean, deviation = (values[100:110] for values in fitted.predict(PATTERNS[:0]))
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.2 * deviation.max())
    assert draws.std(axis=0) == pytest.approx(deviation, rel=0.15)
    assert fitted.predict_one(PATTERNS[100]) == pytest.approx((mean[0], deviation[0]), abs=1e-3)


def test_pending_trials_narrow_the_deviation_and_stated_errors_widen_it():
    plain = model(60).predict(PATTERNS[:0])[1]
    assert model(60).predict(PATTERNS[100:101])[1][100] < 0.8 * plain[100]
    assert model(60, error=1.0).predict(PATTERNS[:0])[1][0] > 2 * plain[0]


def test_predictions_are_in_the_users_units():
    search = Search(ROW, strategy="bayes", effort=0.2, budget=70)
    late = drive(search, lambda labels: 500 + 20 * energy(labels))[50:]
    errors = [c.prediction[0] - (500 + 20 * energy(c.labels)) for c in late]
    assert np.abs(errors).mean() < 0.5 * 20 * VALUES.std()


@pytest.mark.parametrize("acquisition", ["ei", "thompson"])
@pytest.mark.parametrize(
    "regressor",
    [
        BayesianRidge(),
        make_pipeline(StandardScaler(), Ridge()),
        Ridge,
        "sklearn.linear_model.Ridge",
        {"model": "sklearn.ensemble:ExtraTreesRegressor", "arguments": {"n_estimators": 8}},
    ],
    ids=["own-deviation", "pipeline", "class", "path", "path-and-arguments"],
)
def test_any_regressor_steers_the_search(regressor, acquisition):
    options = {"regressor": regressor, "acquisition": acquisition}
    search = Search(ROW, strategy="bayes", options=options)
    search.add_known((ROW.decode(p), v, None) for p, v in zip(PATTERNS[:60], VALUES, strict=False))
    chosen = [energy(candidate.labels) for candidate in drive(search, count=5)]
    assert np.mean(chosen) < np.quantile(VALUES, 0.2)
    assert not hasattr(regressor, "n_features_in_")


@pytest.mark.parametrize("strategy", ["bayes", "exhaustive"])
def test_a_space_too_large_to_list_is_refused(strategy):
    with pytest.raises(InputError, match="use the strategy 'guided'"):
        Search(row(40), strategy=strategy)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"acquisition": "ucb"}, "acquisition: input should be 'thompson', 'ei' or 'pi'"),
        ({"aquisition": "ei"}, "did you mean 'acquisition'"),
        ({"regressor": "sklearn.preprocessing.StandardScaler"}, "not a scikit-learn regressor"),
        ({"regressor": "sklearn.ensemble.Forest"}, "Forest"),
        ({"regressor": {"model": "sklearn.svm.SVR", "arguments": {"trees": 1}}}, "'trees'"),
        ({"regressor": RandomForestRegressor(n_estimators=-1)}, "n_estimators"),
    ],
)
def test_wrong_options_are_refused_before_any_calculation(options, cause):
    with pytest.raises(InputError, match=cause):
        Search(ROW, strategy="bayes", options=options)
