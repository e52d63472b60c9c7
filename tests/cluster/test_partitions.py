import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fastml
from fastml._errors import DataError, ParameterError
from tests.cluster.parts import arrays, frames
from tests.sizes import EVERY_SIZE, sizes_table

X = np.random.default_rng(0).normal(size=(90, 2))
FRAME, Y = pd.DataFrame(X, columns=["a", "b"]), X @ [2, -3] + 1


def assert_exact(X, y):
    model = fastml.dask.train(fastml.LinearRegression(), X, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [2, -3, 1])


@pytest.mark.parametrize("features", [da.from_array(X, (40, 1)), *frames(FRAME)])
@pytest.mark.parametrize(
    "y",
    [Y.tolist(), pd.Series(Y, index=-Y), da.from_array(Y, ((1, 0, 89),)), *frames(Y, n_parts=4)],
    ids=["list", "series", "array", "frame"],
)
def test_y_may_be_cut_in_any_way(client, features, y):
    assert_exact(features, y)


def test_shuffled_and_filtered_rows_keep_their_targets(client):
    (table,) = frames(FRAME.assign(y=Y, key=np.arange(90) % 2), n_parts=5)
    table = table[table["a"] > -1].shuffle("key", shuffle_method="tasks").sample(frac=0.9)
    assert_exact(table[["a", "b"]], table["y"])


@pytest.mark.parametrize(
    "prepare",
    [
        lambda table: table,
        lambda table: table[table["a"] > -1].assign(b=lambda kept: kept["b"] * 1),
        lambda table: table.shuffle("a", shuffle_method="tasks"),
        lambda table: table.dropna(subset=["y"]).repartition(npartitions=2),
    ],
    ids=["plain", "filtered", "shuffled", "repartitioned"],
)
def test_columns_that_are_not_needed_are_not_read(client, tmp_path, prepare):
    """Reading the unused column would fail, since its bytes are overwritten."""
    for number in range(3):
        path = tmp_path / f"{number}.parquet"
        FRAME.assign(y=Y, unused=-Y)[number::3].to_parquet(path, index=False)
        chunk = pq.read_metadata(path).row_group(0).column(3)
        with path.open("r+b") as file:
            file.seek(chunk.dictionary_page_offset)
            file.write(b"\xff" * chunk.total_compressed_size)
    table = prepare(dd.read_parquet(tmp_path))
    assert_exact(table[["a", "b"]], table["y"])
    predicted = fastml.dask.predict(fastml.LinearRegression().train(FRAME, Y), table)
    np.testing.assert_allclose(*map(np.sort, (predicted.compute(), table["y"].compute())))


def test_a_random_step_is_done_once_for_x_and_y(client):
    (table,) = frames(FRAME.assign(y=Y, unused=0))
    table = table.map_partitions(lambda part: part.sample(frac=1))
    assert_exact(table[["a", "b"]], table["y"])


def test_faults_in_the_data_are_named(client):
    def train(*data):
        fastml.dask.train(fastml.RandomForestClassifier(1), *data)

    (features,), labels = frames(FRAME), Y > 0
    with pytest.raises(DataError, match="X has 90 rows, but y has 89"):
        train(features, labels[1:])
    with pytest.raises(DataError, match=r"partition \d: X has 30 rows, but y has 29"):
        train(features, *frames(labels[3:]))
    with pytest.raises(DataError, match=r"partition 1: y contains NaN.*row 4"):
        train(features, np.where(np.arange(90) == 34, np.nan, labels))
    with pytest.raises(DataError, match="every sample_weight is zero"):
        train(features, labels, np.zeros(90))
    with pytest.raises(DataError, match="X has no rows"):
        train(features[features["a"] > 9], [])
    with pytest.raises(DataError, match="rows × features"):
        train(features["a"], labels)
    with pytest.raises(DataError, match="y is None"):
        train(features, None)
    with pytest.raises(DataError, match="in one partition and"):
        train(features, ["a"] * 30 + [1] * 60)
    with pytest.raises(ParameterError, match="groups cannot"):
        train(features, labels, None, labels)
    mixed = [FRAME[:45], FRAME[45:].assign(a="text")]
    with pytest.raises(DataError, match="column 'a' holds numbers in one part"):
        train(dd.from_map(lambda at: mixed[at], [0, 1], enforce_metadata=False), labels)


def test_a_client_is_needed():
    with pytest.raises(ParameterError, match=r"distributed\.Client"):
        fastml.dask.train(fastml.Ridge(), *arrays(X, Y))


@pytest.mark.parametrize("from_file", [False, True])
def test_partitions_keep_the_declared_order_of_levels(client, tmp_path, from_file):
    X, y = sizes_table()
    (table,) = frames(X.assign(y=y), n_parts=4)
    if from_file:
        table.to_parquet(tmp_path)
        table = dd.read_parquet(tmp_path)
    data = table[["size", "noise"]], table["y"]
    forest = fastml.dask.train(fastml.RandomForestRegressor(4, random_state=0), *data)
    predicted = fastml.dask.predict(forest, *frames(EVERY_SIZE)).compute().tolist()
    assert 30 <= predicted.pop(4) <= 50 and predicted == [0, 10, 20, 30, 50]
    line, local = fastml.dask.train(fastml.Ridge(), *data), fastml.Ridge().train(X, y)
    assert list(line.coef_names_) == list(local.coef_names_)
    np.testing.assert_allclose(line.coef_, local.coef_)
