"""Files as people publish them are read rightly, or refused once with advice that works."""

import datetime
import shlex
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastml import load, read_table
from fastml._errors import DataError
from tests.cli.reading import read_file, two_columns

NUMBERS = [[1.5, 20, 3.1], [12, 7, 4], [3.2, 110, 5.5], [4.4, 15, 6.1]]
ALIGNED = "  1.5   20  3.1\n 12.0    7  4.0\n  3.2  110  5.5\n  4.4   15  6.1\n"
ARFF = """% a comment
@relation shop
@attribute area numeric
@attribute size {small,large,'very large'}
@attribute day date yyyy-MM-dd
@attribute sold {yes,no}
@data
30,small,2024-01-31,no
?,'very large',2024-02-01,yes
60,?,?,yes
25,small,2024-02-03,no
"""


def advised(path, *options):
    """Return a refusal, and the table as read with its advice."""
    with pytest.raises(DataError) as refusal:
        read_file(path, *options)
    message = str(refusal.value)
    return message, read_file(path, *options, *shlex.split(message.rpartition(" add ")[2]))


def rows(result):
    return np.column_stack([result.X, result.y]).tolist()


@pytest.mark.parametrize("other", ["none", "", "-", "NA", "missing"])
def test_the_other_answer_beside_yes_is_not_imputed(fastml, write, other):
    table = write("garage,price\n" + "".join(f"yes,30{i}\n{other},20{i}\n" for i in range(6)))
    fastml(f"train linear {table} -o m")
    assert fastml(f"evaluate m {table} --json").json["score"]["r2"] > 0.998


def test_levels_that_differ_in_case_are_one(fastml, write, read):
    table = two_columns(["OSLO", "Oslo", "Oslo", "Lima", "lima ", "Lima"])
    assert read(table).column("x") == ["Oslo"] * 3 + ["Lima"] * 3
    assert (
        "Column x has 'OSLO', which is read as 'Oslo'" in fastml(f"train tree {write(table)}").out
    )
    assert set(read(two_columns(["PhD", "PhD", "PHD", "Master"])).column("x")) == {"PhD", "Master"}
    assert len(set(read(table, "--text", "x").column("x"))) == 4
    for codes in (
        ["AA", "Aa", "aa", "AA"],
        ["AAA", "Aaa", "AAA"],
        ["001A000abcDE", "001A000abcDe", "001A000abcDe"],
        ["AaBb", "AABB", "aabb", "AaBb"],
    ):
        assert read(two_columns(codes)).column("x") == codes


@pytest.mark.parametrize(
    ("word", "encoding"), [("北京", "gbk"), ("Москва", "cp1251"), ("Nîmes", "cp1252")]
)
def test_other_encodings_must_be_named(write, word, encoding):
    table = write(two_columns(["a", word, word]).encode(encoding))
    with pytest.raises(DataError, match=f"line 3 is not utf-8.*{encoding}"):
        read_file(table)
    assert read_file(table, "--encoding", encoding).column("x")[1] == word
    if encoding == "cp1252":
        assert advised(table)[1].column("x")[1] == word


def test_aligned_columns(write, read):
    assert rows(advised(write(ALIGNED, "t.data"))[1]) == NUMBERS
    assert rows(read(ALIGNED, "--no-header", "--separator", "space")) == NUMBERS
    named = '18.0   8  130.\t"ford torino"\n15.0   4    ?\t"buick"\n16.0   8  150.\t"buick"\n'
    assert read(named, "--no-header").y == ["ford torino", "buick", "buick"]
    assert read("a b c\n1  3\n2 5 4\n", "--separator", "space").column("b") == [None, 5]


def test_arff(write):
    result = read_file(write(ARFF, "t.arff"))
    assert result.types == {"area": "number", "size": "text", "day": "date"}
    assert result.column("area") == [30, None, 60, 25]
    assert result.column("size") == ["small", "very large", None, "small"]
    assert result.y == ["no", "yes", "yes", "no"]
    assert read_table("t.arff")["size"].cat.categories.tolist() == ["small", "large", "very large"]


def test_files_that_are_not_read_say_why(fastml, write):
    openpyxl.Workbook().save("empty.xlsx")
    pd.DataFrame({"x": range(99), "y": 1}).to_excel("whole.xlsx")
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile("cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 2000 if "sheet1" in name else None])
    with zipfile.ZipFile("deflate64.zip", "w") as archive:
        archive.writestr("t.csv", "x,y\n1,2\n")
        archive.infolist()[0].compress_type = 9
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, "=A2*2"], [2, "=A3*2"]]:
        book.active.append(row)
    book.save("formulas.xlsx")
    for name, cause in {
        write("1 1:0.5 3:2\n-1 2:1.5\n1 1:0.7\n", "t.libsvm"): "LIBSVM",
        "empty.xlsx": "is empty",
        "cut.xlsx": "cannot be read as xlsx",
        "deflate64.zip": "compression method is not supported",
        "formulas.xlsx": "2 formulas with no saved value, first in B2",
        write(ARFF.replace("60,?", "60,tiny"), "level.arff"): "'tiny', which its @attribute lacks",
        write(ARFF.replace("60,", "lots,"), "word.arff"): "'lots'",
        write(ARFF[:60], "cut.arff"): "is not a dense ARFF file",
    }.items():
        assert cause in fastml(f"train tree {name}", 1).err


def test_a_skipped_line_does_not_set_the_width(write, read):
    table = "Station 12 export\n" + "".join(",".join(map(str, row)) + "\n" for row in NUMBERS)
    assert rows(read(table, "--no-header", "--skip-lines", "1")) == NUMBERS
    assert rows(advised(write(table))[1]) == rows(advised("table.csv", "--no-header")[1]) == NUMBERS


def test_codes_among_numbers(fastml, write, read):
    tickets = [f"B/{i} 20{i}" if i % 4 == 3 else str(1040 + i // 2) for i in range(16)]
    for cells in (
        tickets,
        ["0", "3+", "2", "1"] * 4,
        ["1 virgin", "8 virgin", "8 pregnant", "none"] * 2,
        ["1:5", "6:10", "6:10", "11:15", "56:60", "16:20"],
    ):
        assert read(two_columns(cells)).column("x") == cells
        assert "Column x holds codes" in fastml("train tree table.csv").out
    for cells in ([*range(30), "n.d.", "?!"], [1, 2, "#DIV/0!"] * 3, [1, 2, "#REF!", "#NUM!", 5]):
        with pytest.raises(DataError, match="is not a number"):
            read(two_columns(cells))
    with pytest.raises(DataError, match=r"'3\+' is not a number"):
        read(two_columns(["0", "3+", "2", "1"] * 4), "--target", "x")


@pytest.mark.parametrize("dashes", ["---", "-----", "——"])
def test_dashes_among_numbers_are_a_gap(read, dashes):
    assert read(two_columns([dashes, 120.5, 180, dashes])).column("x") == [None, 120.5, 180, None]


def test_a_few_codes_among_whole_numbers_are_advised_to_be_text(write):
    cells = [*map(str, range(40)), "7", "207a", "c168"]
    assert advised(write(two_columns(cells)))[1].column("x") == cells


def test_a_word_in_the_target(write):
    prices = "km,price\n10,900\n50,on request\n80,500\n120,300\n30,on request\n60,600\n"
    message, result = advised(write(prices))
    assert message.endswith('--missing "on request"') and "--text" not in message
    assert (result.report["task"], result.y) == ("regression", [900, 500, 300, 600])


def test_a_number_can_mark_a_gap_and_the_model_remembers_it(fastml, write):
    table = write("x,y\n1,1\n-999,2\n3,3\n-999.0,2\n7,-999\n4,5\n")
    report = fastml(f"train linear {table} --missing -999 -o m --json").json
    assert (report["cells_imputed"], report["rows_without_target"]) == (2, 1)
    assert fastml("predict m x=-999").out == fastml("predict m x=").out
    assert fastml(f"predict m {table} --json").json[1] == fastml("predict m x= --json").json


@pytest.mark.parametrize("streamed", [False, True])
def test_one_refusal_counts_every_fault(write, request, streamed):
    if streamed:
        request.getfixturevalue("small_blocks")
    lines = ["a,day,b,y", *(f"{i},2024-01-{i % 28 + 1:02},15,{i * 7 % 50}" for i in range(300))]
    lines[2], lines[150] = "2,4", "1,2,3,4,5"
    lines[20] = "it's $5?,soon,15,3"
    lines[250], lines[290] = "-ish,2024-01-01,15,3", "7,15,15,#DIV/0!"
    message, result = advised(write("\n".join(lines)))
    assert "5 bad rows and 3 bad columns" in message and "line 3 has 2 fields" in message
    assert len(result.y) == 296 and set(result.column("b")) == {15}
    assert result.types == {"a": "number", "day": "date", "b": "number"}


def test_faults_too_many_to_list(write, capsys):
    lines = [
        f"{i % 9},{i} {'km' if i % 3 else 'mi'},{i % 7}" + ",x" * (i % 5 == 4) for i in range(900)
    ]
    message, result = advised(write("\n".join(["a,trip,y", *lines])))
    assert "(180 such rows)" in message and len(message) < 400
    assert (list(result.X), len(result.y)) == (["a"], 720)
    assert "skipped 180 ragged rows, at line 6, 11" in capsys.readouterr().err


def test_notes_under_the_table_are_reported(read, capsys):
    result = read("land,pop,gdp\nA,3,10\nB,5,14\nC,8,30\nD,2,7\n\nSource: statistics office\n")
    assert result.y == [10, 14, 30, 7]
    assert "from line 7 ('Source: statistics office')" in capsys.readouterr().err
    assert read("y,a,b\nno,1,2\nyes,2,4\nno,,\n", "--target", "y").y == ["no", "yes", "no"]


def test_months_and_dotted_times(read):
    months = read(two_columns(["Jan-19", "Feb-19", "Dec-99"])).column("x")
    assert months == pd.to_datetime(["2019-01-01", "2019-02-01", "1999-12-01"]).tolist()
    times = read(two_columns(["06.00.00", "13.05.10", "23.00.00"])).column("x")
    assert times == pd.to_timedelta(["06:00:00", "13:05:10", "23:00:00"]).tolist()


def test_single_quotes(read):
    result = read("'size','grade','y'\n'small, round','1','a'\n'big','2','b'\n'big','3','a'\n")
    assert result.contents[0] == {"size": ["small, round", "big", "big"], "grade": [1, 2, 3]}
    names = ["'t Zand", "O'Neil", "'t Zand", "'s-Hertogenbosch"]
    assert read(two_columns(names)).column("x") == names


def test_a_header_that_recurs_as_values(write, read):
    lines = "red,small,keep\nblue,large,drop\nred,large,keep\nblue,small,drop\nred,small,keep\n"
    message, result = advised(write(lines))
    assert "--no-header" in message and len(result.y) == 5
    assert len(read(lines, "--header-line", "1", "--all-rows").y) == 4
    assert len(read("a,b,c\n" + lines + "a,b,c\n" + lines).y) == 10


@pytest.mark.parametrize("name", ["__null_dask_index__", "key", None])
def test_a_stored_index_is_left_out(name):
    frame = pd.DataFrame({"x": [1, 2, 2], "y": [3, 5, 4]}, pd.Index([7, 3, 9], name=name))
    frame.to_parquet("t.parquet")
    assert read_file("t.parquet").contents == ({"x": [1, 2, 2]}, [3, 5, 4], "regression")
    assert list(read_table("t.parquet")) == ["x", "y"]


def test_typed_columns_go_to_the_model_as_they_are(fastml):
    table = pa.table(
        {
            "wait": pa.array([None, None, 90, 10**6], pa.duration("s")),
            "city": pa.array(["a", "b", "a", None], pa.string_view()),
            "fee": ["$1", "$2", "$3", "NA"],
            "code": pa.array(["7", "8", "7", "7"]).dictionary_encode(),
            "size": pa.array(pd.Categorical([None, None, "S", "L"], ["S", "M", "L"], True)),
            "big": [2**60 + i for i in range(4)],
            "tags": [[1], [], [2, 3], None],
            "y": [1.5, 2, 3, 4],
        }
    )
    Path("parts").mkdir()
    pq.write_table(table, "t.parquet")
    pq.write_table(table[:2], "parts/part.2.parquet")
    pq.write_table(table[2:], "parts/part.10.parquet")
    for path in ("t.parquet", "parts"):
        report = fastml(f"train tree {path} -o m --json").json
        assert report["left_out"] == {"tags": "lists or records"}
        wait, city, fee, code, size, big = load("m").schema_.columns
        assert (wait.kind, city.kind, fee.unit, code.kind) == (
            "duration",
            "category",
            "$",
            "category",
        )
        assert size.ordered and size.levels.tolist() == ["S", "M", "L"] and big.origin == 2**60
        kept = pd.DataFrame(fastml(f"predict m {path} --keep-all --json").json)
        assert kept["prediction"].tolist() == load("m").predict(table).tolist() == [1.5, 2, 3, 4]
        assert load("m").predict(read_table(path)).tolist() == [1.5, 2, 3, 4]


def test_a_folder_names_columns_and_its_parts_may_differ_in_type():
    parts = {"city=S%C3%A3o%20Paulo/year=9": [None], "city=Oslo/year=10": [2.5], "_temporary": [7]}
    for folder, values in parts.items():
        Path("parts", folder).mkdir(parents=True)
        pq.write_table(pa.table({"x": values}), f"parts/{folder}/0.parquet")
    frame = read_table("parts").fillna(0)
    assert frame.to_dict("list") == {"x": [2.5, 0], "city": ["Oslo", "São Paulo"], "year": [10, 9]}


def test_a_declared_order_in_a_file_gives_the_reference_level(fastml, write):
    fastml(f"train linear {write(ARFF, 't.arff')} --target area -o m")
    assert load("m").schema_.columns[2].levels.tolist() == ["yes", "no"]


def test_long_durations_in_a_workbook():
    waits = [datetime.timedelta(hours=hours) for hours in (5, 30, 100.5)]
    book = openpyxl.Workbook()
    for row in [["wait", "y"], *([wait, 2 + at * at] for at, wait in enumerate(waits))]:
        book.active.append(row)
    book.save("typed.xlsx")
    book.active.append(["26:00", 1])
    for cell in book.active["A"][1:3]:
        cell.number_format = "h:mm"
    book.save("mixed.xlsx")
    assert read_file("typed.xlsx").column("wait") == waits
    assert read_file("mixed.xlsx").column("wait") == [*waits, datetime.timedelta(hours=26)]


def test_numbers_are_read_exactly(write):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=500) * 10.0 ** random.integers(-30, 30, 500)).tolist()
    cells = ["0.00000000000000001234", *map(repr, numbers)]
    assert read_table(write(two_columns(cells)))["x"].tolist() == list(map(float, cells))
    whole = [2**60 + 1, 3, -(2**62) - 1]
    assert read_table(write(two_columns(whole)))["x"].tolist() == whole
    assert read_table(write(two_columns(f"{n:+}" for n in whole)))["x"].tolist() == whole


def test_a_negative_duration_in_a_workbook_beside_text():
    waits = [datetime.timedelta(hours=hours) for hours in (-1.5, 3)]
    book = openpyxl.Workbook()
    for row in [["wait", "y"], [waits[0], 1], [waits[1], 5], ["-0:30", 2]]:
        book.active.append(row)
    book.save("t.xlsx")
    assert read_file("t.xlsx").column("wait") == [*waits, datetime.timedelta(minutes=-30)]


def test_advice_gives_up_a_column_before_most_of_the_rows(write):
    result = advised(write("day,x,y\n10-12-05,1,2\n11-12-05,4,3\n12-12-05,2,9\n"))[1]
    assert (list(result.X), result.y) == (["x"], [2, 3, 9])
