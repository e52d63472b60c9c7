"""Values that look like another type keep their meaning: long integers, seasons and periods."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastml import read_table
from fastml._data import learn_schema
from tests.cli.reading import read_file, two_columns

pytestmark = pytest.mark.filterwarnings("ignore:.*holds codes")


@pytest.mark.parametrize(
    "numbers",
    [
        [2**64, 2**64 + 1],
        [-(2**63), -(2**63) - 1],
        [-1, 2**63 + 1, 2**63 + 2],
        [10**30, 2**53, 2**53 + 1],
        [10**400 + 1, 10**400 + 2],
    ],
    ids=lambda numbers: str(numbers[-1])[:24],
)
@pytest.mark.parametrize("n_before", [0, 900])
def test_integers_that_no_type_of_number_holds_are_text(write, small_blocks, numbers, n_before):
    cells = [*map(str, range(n_before)), *map(str, numbers * 2)]
    path = write(two_columns(cells))
    assert read_table(path)["x"].tolist() == read_file(path).column("x") == cells


@pytest.mark.parametrize("large", [[2**53, 2**53 + 1], [2**62 + 1, 2**64 - 1], [-(2**63) + 1]])
def test_long_integers_stay_exact_beside_blocks_of_short_ones(write, small_blocks, large):
    numbers = [None, *range(600), large[0], *range(600), *large]
    path = write(two_columns(["" if number is None else number for number in numbers]))
    assert read_table(path)["x"].tolist()[1:] == read_file(path).column("x")[1:] == numbers[1:]


def test_large_measurements_stay_numbers(read):
    cells = ["5972000000000000000000000", f"{1.23456e27:.0f}", "123456789012345680000", "7"]
    assert read(two_columns(cells)).column("x") == list(map(float, cells))


@pytest.mark.parametrize(("start", "kind"), [(0, int), (2**60, int), (2**70, str)])
def test_whole_decimals_in_parquet_stay_distinct(start, kind):
    numbers = [start + 1, start + 2]
    pq.write_table(pa.table({"x": pa.array(map(Decimal, numbers), pa.decimal128(38))}), "t.parquet")
    assert read_table("t.parquet")["x"].tolist() == list(map(kind, numbers))


def test_a_model_tells_long_identifiers_apart(fastml, write):
    path = write("id,y\n" + f"{10**22 + 1},1\n{10**22 + 2},5\n{10**22 + 3},9\n" * 3)
    fastml(f"train tree {path} -o m")
    assert [row["prediction"] for row in fastml(f"predict m {path} --json").json] == [1, 5, 9] * 3


@pytest.mark.parametrize("years", [range(2008, 2009), range(2003, 2010), range(1998, 2013)])
@pytest.mark.parametrize("mark", "-/")
@pytest.mark.parametrize("others", [[], ["Career"]])
def test_seasons_are_text(write, years, mark, others):
    seasons = [f"{year}{mark}{(year + 1) % 100:02}" for year in years]
    cells = seasons + others * (len(seasons) > 1)
    frame = read_table(write(two_columns(cells)))
    assert frame["x"].tolist() == learn_schema(frame)[0].columns[0].levels.tolist() == cells


def test_months_that_include_a_season_are_months(read):
    months = ["2008-08", "2008-09", "2009-10"]
    assert read(two_columns(months)).column("x") == list(map(pd.Timestamp, months))


def periods(step):
    return pd.DataFrame({"p": pd.PeriodIndex(["2020-02-03", None, "1969-07-20"], freq=step)})


@pytest.mark.parametrize("step", ["Y", "Q-MAR", "M", "W", "D", "h"])
def test_periods_are_their_first_moments(step):
    frame = periods(step)
    table = pa.table(frame)
    only_in_notes = pa.table({"p": table["p"].cast(pa.int64())}, metadata=table.schema.metadata)
    for stored in (only_in_notes, table.replace_schema_metadata(), table):
        pq.write_table(stored, "t.parquet")
        assert read_table("t.parquet")["p"].tolist() == frame["p"].dt.start_time.tolist()
    schema, matrix = learn_schema(frame)
    for other in (table, pl.read_parquet("t.parquet"), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert learn_schema(other)[0] == schema
        np.testing.assert_array_equal(schema.read(other, "M"), matrix)


def test_periods_are_known_before_pandas_is_imported():
    pq.write_table(pa.table(periods("M")).replace_schema_metadata(), "t.parquet")
    program = (
        "import fastml, pyarrow.parquet as pq; X = pq.ParquetFile('t.parquet').read();"
        "print(fastml.RandomForestRegressor(1).train(X, [1, 2, 3]).schema_.columns[0].kind)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "datetime\n"
