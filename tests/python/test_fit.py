"""fascicle.fit, and the scikit-learn estimators over it."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fascicle

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn import metrics, model_selection, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

from fascicle.sklearn import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXAMPLES = Path(__file__).parents[2] / "examples"
FEW = {"instances": 5, "device": "cpu"}


@pytest.fixture(scope="module")
def houses():
    old, new = (pd.read_csv(EXAMPLES / name) for name in ("houses.csv", "new_houses.csv"))
    return old.drop(columns="price"), old["price"], new.drop(columns="price"), new["price"]


def test_the_scores_are_those_of_the_out_of_fold_predictions():
    flowers = pd.read_csv(EXAMPLES / "flowers.csv")
    result = fascicle.fit(flowers, targets="kind", importance=True, **FEW)
    assert result.log_loss == pytest.approx(metrics.log_loss(flowers["kind"], result.predictions), rel=1e-4)
    assert result.accuracy == np.mean(np.unique(flowers["kind"])[result.predictions.argmax(axis=1)] == flowers["kind"])
    assert result.rmse is None
    assert len(result.importance) == 3
    # Each row's prediction is that of the one saved member that did not train on it.
    by_member = fascicle.load(result.model, device="cpu").run(flowers)
    assert np.abs(by_member - result.predictions).max(axis=2).min(axis=0).max() < 1e-4


def test_the_regressor_is_fit_and_its_file_takes_raw_rows(houses, tmp_path):
    x, y, new_x, new_y = houses
    model = Regressor(**FEW).fit(x, y)
    called = fascicle.fit(EXAMPLES / "houses.csv", **FEW)
    np.testing.assert_array_equal(model.model_.parameters, called.model.parameters)
    assert called.rmse == pytest.approx(metrics.root_mean_squared_error(y, called.predictions), rel=1e-4)
    assert model.score(new_x, new_y) > 0.9
    low, high = model.predict_interval(new_x, 0.9).T
    assert 0.8 <= new_y.between(low, high).mean() <= 0.98

    predicted = model.predict(new_x)
    model.save(tmp_path / "m.safetensors")
    np.testing.assert_allclose(fascicle.load(tmp_path / "m.safetensors").run(new_x).mean(axis=0)[:, 0], predicted, 1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new_x[new_x.columns[::-1]]), predicted)
    np.testing.assert_array_equal(model.predict(new_x.to_numpy()), predicted)
    with pytest.raises(ValueError, match="area"):
        model.predict(new_x.drop(columns="area"))


def test_the_classifier_works_in_a_search_over_a_pipeline(houses):
    x, y, new_x, new_y = houses
    steps = pipeline.make_pipeline(preprocessing.FunctionTransformer(), Classifier(device="cpu"))
    search = model_selection.GridSearchCV(steps, {"classifier__instances": [1, 2]}, cv=2, n_jobs=2).fit(x, y > 300)
    assert search.predict(new_x).dtype == bool
    assert search.score(new_x, new_y > 300) > 0.85


def test_progress_can_stop_it(houses):
    result = fascicle.fit(EXAMPLES / "houses.csv", on_progress=lambda done: done < 0.1, **FEW)
    assert result.stopped == "interrupted"
    assert result.rmse < houses[1].std()


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_check_estimator(kind):
    reason = "a repeated row falls in several folds and mini-batches, and a weighted row in one"
    check_estimator(
        kind(instances=1, device="cpu"),
        expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason},
    )
