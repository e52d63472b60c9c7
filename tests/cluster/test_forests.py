import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastml
from fastml._errors import ParameterError
from fastml.dask._cluster import Cluster
from tests.cluster.parts import arrays, by_target, frames
from tests.forest.tables import classification, messy, regression, same_trees, survival

pytestmark = pytest.mark.usefixtures("client")


def saved(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("RandomForestRegressor", {"oob_score": True}),
        ("RandomForestClassifier", {"oob_score": True, "class_weight": "balanced_subsample"}),
        ("ExtraTreesClassifier", {"bootstrap": True}),
        ("RandomForestRegressor", {"criterion": "absolute_error"}),
        ("SelectionForestRegressor", {}),
        ("SelectionForestClassifier", {}),
        ("QuantileForestRegressor", {}),
    ],
)
def test_a_table_in_memory_gives_the_same_file(client, tmp_path, name, parameters):
    X, y = messy(601)
    data = X, np.digitize(y, [2, 5]) if "Classifier" in name else y, np.arange(601) % 4
    groups = np.arange(601) // 3
    local, spread = (getattr(fastml, name)(7, random_state=3, **parameters) for _ in range(2))
    local.train(*data, groups=groups)
    with pytest.importorskip("distributed").get_task_stream(client) as stream:
        fastml.dask.train(spread, *data, groups=groups)
    assert saved(spread, tmp_path / "spread") == saved(local, tmp_path / "local")
    assert len({task["worker"] for task in stream.data if "grow_range" in task["key"]}) == 2


def test_warm_start_a_generator_and_sparse_rows_in_memory():
    X, y = regression()
    X = sparse.csr_array(X * (X > 0))
    local, spread = (
        fastml.RandomForestRegressor(warm_start=True, random_state=np.random.default_rng(0))
        for _ in range(2)
    )
    for n_trees in (1, 4, 4):
        local.set_params(n_estimators=n_trees).train(X, y)
        fastml.dask.train(spread.set_params(n_estimators=n_trees), X, y)
    assert same_trees(local, spread)


def test_sorted_partitions_do_no_harm():
    (X, y), (new, truth) = by_target(*messy(3000)), messy(seed=1)
    local, model = (fastml.RandomForestRegressor(12, random_state=0) for _ in range(2))
    fastml.dask.train(model, *frames(X, y, n_parts=5))
    assert model.schema_ == local.train(X, y).schema_
    assert model.score(new, truth) > local.score(new, truth) - 0.01 > 0.9
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(new), model.predict(new))


def test_samples_are_bootstraps_of_all_the_rows():
    X = np.arange(1000.0)[:, None]
    model = fastml.RandomForestRegressor(20, random_state=0)
    fastml.dask.train(model, da.from_array(X, chunks=((700, 0, 50, 250), 1)), X.ravel())
    trees = model.ensemble.trees
    assert {round(tree.weighted_n_node_samples[0]) for tree in trees} == {1000}
    assert np.mean([tree.n_leaves for tree in trees]) == pytest.approx(632, abs=10)
    assert np.mean([tree.value[0] for tree in trees]) == pytest.approx(500, abs=8)
    assert len({tree.nodes.tobytes() for tree in trees}) == 20


def test_memory_sets_the_sample_and_max_samples_overrides_it(monkeypatch):
    workers, data = Cluster.workers, arrays(*regression(3000))

    def train(memory, **parameters):
        monkeypatch.setattr(
            Cluster, "workers", lambda self: [workers(self)[0]._replace(memory_limit=memory)]
        )
        model = fastml.RandomForestRegressor(3, random_state=0, **parameters)
        return fastml.dask.train(model, *data)

    def n_drawn(model):
        return round(model.ensemble.trees[0].weighted_n_node_samples[0])

    small = train(10**6)
    assert 100 < n_drawn(small) < 10**6 / 2 / 56 / 4
    assert n_drawn(train(2 * 10**6)) == pytest.approx(2 * n_drawn(small), abs=1)
    assert n_drawn(train(10**6, max_samples=0.5)) == 1500
    assert same_trees(small, train(10**9, max_samples=n_drawn(small)))


@pytest.mark.parametrize(
    "class_weight", ["balanced", "balanced_subsample", "balanced_bootstrap", {"a": 1, "b": 9}]
)
def test_class_weights_go_by_all_the_partitions(class_weight):
    X, y = regression(2000)[0], np.repeat(["a", "b"], [1800, 200])
    model = fastml.RandomForestClassifier(8, class_weight=class_weight, max_depth=1, random_state=0)
    fastml.dask.train(model, *arrays(X, y))
    shares = [tree.value[0, 0, 1] for tree in model.ensemble.trees]
    assert np.mean(shares) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("by_row", [False, True])
def test_weights_raise_the_recall_of_a_rare_class(by_row):
    random = np.random.default_rng(0)
    X = random.normal(size=(11_500, 3))
    y = X[:, 0] + random.normal(size=len(X)) > 2
    known, labels = by_target(X[:1500], y[:1500])

    def recall(class_weight, *weights):
        model = fastml.RandomForestClassifier(20, class_weight=class_weight, random_state=0)
        fastml.dask.train(model, *arrays(known, labels, *weights, n_parts=2))
        return model.predict(X[1500:][y[1500:]]).mean()

    weighted = recall(None, 1 + 11.0 * labels) if by_row else recall("balanced")
    assert weighted > recall(None) + 0.05


def test_one_huge_weight_does_not_crowd_out_the_other_rows():
    X, weights = np.arange(600.0)[:, None], np.r_[1e20, np.ones(599)]
    model = fastml.RandomForestRegressor(10, random_state=0)
    fastml.dask.train(model, *arrays(X, X.ravel(), weights))
    assert model.score(X, X.ravel()) > 0.99


def test_rows_without_weight_are_never_drawn():
    X, y = regression(300)
    weights = (np.arange(300) > 150) * 2.0
    model = fastml.RandomForestRegressor(3, random_state=0)
    fastml.dask.train(model, *arrays(X, np.where(weights, y, 1e9), weights))
    assert model.predict(X).max() < 100
    assert model.ensemble.trees[0].weighted_n_node_samples[0] == pytest.approx(298)


def test_several_outputs_and_classes_that_a_sample_lacks():
    X, y = by_target(*classification())
    y = np.column_stack([np.append(y[:-1], 7), X[:, 0] > 0])
    for targets in (y, y[:, 0]):
        model = fastml.RandomForestClassifier(10, max_samples=100, random_state=0)
        fastml.dask.train(model, *arrays(X, targets))
        assert model.ensemble.outputs.classes[0].tolist() == [0, 1, 2, 7]
        assert model.score(X, targets) > 0.7


def test_large_integers_stay_apart_across_partitions():
    steps = np.repeat(np.arange(12), 30)
    X = pd.DataFrame({"id": 2**62 + steps, "note": ["a"] * 100 + [None] * 260})
    model = fastml.RandomForestRegressor(3, random_state=0)
    assert fastml.dask.train(model, *frames(X, steps)).predict(X).tolist() == steps.tolist()


def test_sparse_partitions_give_the_trees_of_dense_ones():
    X, y = regression()
    X *= X > 0
    dense, thin = (fastml.RandomForestRegressor(2, random_state=0) for _ in range(2))
    fastml.dask.train(dense, da.from_array(X, chunks=200), y)
    fastml.dask.train(thin, da.from_array(sparse.csr_matrix(X), chunks=200, asarray=False), y)
    assert same_trees(dense, thin)


@pytest.mark.parametrize(
    ("name", "parameters", "fault"),
    [
        ("DecisionTreeRegressor", {}, "DecisionTreeRegressor"),
        ("SelectionForestRegressor", {}, "SelectionForestRegressor"),
        ("QuantileForestRegressor", {}, "QuantileForestRegressor"),
        ("RandomForestRegressor", {"oob_score": True}, "oob_score"),
        ("RandomForestRegressor", {"bootstrap": False}, "bootstrap=False"),
        ("RandomForestRegressor", {"warm_start": True}, "warm_start"),
    ],
)
def test_what_needs_all_the_rows_is_refused(name, parameters, fault):
    with pytest.raises(ParameterError, match=f"{fault} cannot be used with partitioned data"):
        fastml.dask.train(getattr(fastml, name)(**parameters), *arrays(*regression()))


def test_a_forest_from_partitions_has_no_record_of_its_samples():
    X, y = regression()
    model = fastml.dask.train(fastml.RandomForestRegressor(1), *arrays(X, y))
    with pytest.raises(AttributeError, match="partitioned data"):
        _ = model.estimators_samples_
    with pytest.raises(ParameterError, match="warm_start cannot"):
        model.set_params(warm_start=True, n_estimators=2).train(X, y)


def test_a_survival_forest_trains_from_memory_but_not_from_partitions():
    X, y = survival()
    local, spread = (fastml.RandomSurvivalForest(5, random_state=0) for _ in range(2))
    assert same_trees(local.train(X, y), fastml.dask.train(spread, X, y))
    risks = fastml.dask.predict(spread, da.from_array(X, (100, 5))).compute()
    assert np.array_equal(risks, local.predict(X))
    with pytest.raises(ParameterError, match="RandomSurvivalForest cannot be used with partition"):
        fastml.dask.train(spread, da.from_array(X), y)
