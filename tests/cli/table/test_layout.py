"""However a table was saved, it is the same table; if it is broken, the line is named."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastml._errors import DataError
from fastml._reader import formats
from tests.cli.reading import read_file

CLEAN = """\
city,km,rate,price
Zürich,12000,0.25,8500.5
Malmö,240000,0.5,3650.25
Zürich,,0.125,4400
Nîmes,1500,0.75,14400.75
"""
EXPECTED = (
    {
        "city": ["Zürich", "Malmö", "Zürich", "Nîmes"],
        "km": [12000, 240000, None, 1500],
        "rate": [0.25, 0.5, 0.125, 0.75],
    },
    [8500.5, 3650.25, 4400, 14400.75],
    "regression",
)
HEADER, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\r\n" + GERMAN,
    "bare title": "Used cars\n" + CLEAN,
    "title with commas": "Used cars, Europe, 2024\n\n" + CLEAN,
    "title with a quote": 'Cars with 17" wheels\n' + CLEAN,
    "padded title": "Used cars,,,\n,,,\n" + CLEAN,
    "title above semicolons": "Cars, used\n" + GERMAN,
    "export details": "Exported:,2024-01-01,,\nRows:,4,,\n" + CLEAN,
    "comments": "# from the dealer\n# by Ann\n" + CLEAN,
    "group names": "Where,Use,,Money\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces around values": CLEAN.replace(",", "  ,  "),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "spaces and quotes": "\n".join(
        '"' + line.replace(",", '", "') + '"' for line in [HEADER, *ROWS]
    ),
    "empty last field on data rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty last field on all rows": CLEAN.replace("\n", ",,\n"),
    "empty last field on the header": HEADER + ",\n" + BODY,
    "empty first column": "".join(f",{line}\n" for line in [HEADER, *ROWS]),
    "row numbers": f",{HEADER}\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS)),
    "units row": f"{HEADER}\n,km,%,EUR\n{BODY}",
    "units row of dashes": f"{HEADER}\n,-,-,-\n{BODY}",
    "units in brackets": f"{HEADER}\n(name),[1000 m],[-],(incl. tax)\n{BODY}",
    "totals row": CLEAN + "Total,253500,1.625,30951.5\n",
    "totals row of other things": CLEAN + "TOTAL:,4,,\n",
    "totals row with no label": CLEAN + ",253500,,30951.5\n",
    "totals row on top": f"{HEADER}\nTotal,253500,1.625,30951.5\n{BODY}",
    "totals and averages": CLEAN + "Sum,253500,1.625,30951.5\nAverage,84500,0.406,7737.88\n",
    "totals in German": GERMAN + "Summe;253.500;1,625;30.951,50\n",
    "subtotals": "\n".join(
        [HEADER, *ROWS[:2], "A Total,252000,,12150.75", *ROWS[2:], "B Total,1500,,18800.75"]
    ),
    "a note below": CLEAN + "Source: the dealer\n",
    "notes below, padded": CLEAN + ",,,\n* with tax,,,\nAnn,,,\n",
    "a note below, with commas": CLEAN + "\nSource: the dealer, 2024\n",
    "single quotes": "\n".join("'" + line.replace(",", "','") + "'" for line in [HEADER, *ROWS]),
    "aligned": CLEAN.replace(",,", ",---,").replace(",", "   ").replace("\n", " \n "),
    "two files joined": "\n".join([HEADER, *ROWS[:2], "\ufeff" + HEADER, *ROWS[2:]]),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_table(read, name):
    assert read(SAME[name]).contents == EXPECTED


@pytest.mark.parametrize(
    ("name", "said"),
    [("bare title", "header is line 2"), ("units row", "line 2"), ("totals row", "line 6")],
)
def test_skipped_lines_are_reported(read, capsys, name, said):
    read(SAME[name])
    assert said in capsys.readouterr().err


def test_a_clean_file_needs_no_remarks(read, capsys):
    read(CLEAN)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("word", ["é", "€", "½", "ÉÈ", "°C", "São Paulo", "“x”"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_short_western_files_are_not_garbled(read, word, encoding):
    assert read(f"x,y\n{word},1\n{word},2\n".encode(encoding)).column("x") == [word] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_character_split_between_pieces(read, small_blocks, encoding, shift):
    text = "x" + "x" * shift + ",y\n" + "東京🙂,1\n" * 300
    assert set(read(text.encode(encoding)).X.iloc[:, 0]) == {"東京🙂"}


def test_a_late_change_of_encoding_names_the_line_and_the_option(read, small_blocks):
    content = ("x,y\n" + "Paris,1\n" * 400 + "Nîmes,2\n").encode("cp1252")
    with pytest.raises(DataError, match=r"line 402 .* --encoding"):
        read(content)
    assert read(content, "--encoding", "cp1252").column("x")[-1] == "Nîmes"


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed(write, suffix, module):
    packed = module.compress(GERMAN.encode("utf-16"))
    assert read_file(write(packed, f"t.csv.{suffix}")).contents == EXPECTED
    with pytest.raises(DataError, match="cannot be read"):
        read_file(write(packed[:-12], f"t.csv.{suffix}"))


def test_zip():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
    assert read_file("t.zip").contents == EXPECTED


def test_parquet():
    frame = pd.read_csv(io.StringIO(CLEAN)).astype({"city": "category", "rate": "float32"})
    frame.set_axis([7, 3, 5, 1]).to_parquet("t.parquet")
    assert read_file("t.parquet").contents == EXPECTED


def test_parquet_keeps_its_types():
    days = pd.to_datetime(["2024-01-02 03:00", "2024-02-01 00:00"]).tz_localize("Europe/Paris")
    frame = pd.DataFrame({"x": [0.1, 1.234], "day": days, "ok": [True, False], "y": [1, 2]})
    frame.astype({"x": "float32"}).to_parquet("t.parquet")
    result = read_file("t.parquet", "--target", "y")
    assert result.column("x") == pytest.approx(frame["x"].astype("float32").tolist(), rel=1e-15)
    assert result.column("day") == days.tz_convert(None).tolist()
    assert result.types["ok"] == "yes/no"


def test_workbook(capsys):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.read_csv(io.StringIO(CLEAN)).to_excel(book, sheet_name="Cars", startrow=2, startcol=1)
        book.sheets["Cars"]["A1"] = "Used cars"
        pd.DataFrame({"a": [1, "#DIV/0!", 3], "b": 1}).to_excel(book, sheet_name="Bad", index=False)
    assert read_file("t.xlsx").contents == EXPECTED
    assert "'Cars' of 2" in capsys.readouterr().err
    with pytest.raises(DataError, match="line 3, column 'a': '#DIV/0!'"):
        read_file("t.xlsx", "--sheet", "Bad")


@pytest.mark.parametrize("options", [[], ["--decimal", ","]])
def test_stored_numbers_are_not_reread_beside_text_with_decimal_commas(options):
    columns = {"a": [1.234, 2.125, 7], "b": [1.234, "12,5", "3,5"], "y": [1, 2, 4]}
    pd.DataFrame(columns).to_excel("t.xlsx", index=False)
    result = read_file("t.xlsx", *options)
    assert (result.column("a"), result.column("b")) == ([1.234, 2.125, 7], [1.234, 12.5, 3.5])
    assert read_file("t.xlsx", "--text", "b", "--use", "b").column("b") == ["1.234", "12,5", "3,5"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.zip", "t.csv.gz", "t.xls"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(DataError, match=name):
        read_file(write(CLEAN, name))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("Malmö", "Malmö,SE"), "line 3 has 5 fields, but the header has 4"),
        (CLEAN.replace("Malmö,", ""), "line 3 has 3 fields, but the header has 4"),
        (CLEAN.replace("Zürich,12000", "Zürich,12,000"), "line 2 has 5 fields"),
        (CLEAN.replace("3650.25", "3650.25,"), "line 3 has 5 fields"),
        (CLEAN + "Lyon\n", "line 6 has 1 field,"),
        ("Title\n\n" + CLEAN.replace("Malmö", '"Mal\nmö"') + "\na,1\n", "line 10 has 2 fields"),
        (f"{HEADER}\n" + "".join(f"9,{row}\n" for row in ROWS), "line 2 has 5 fields"),
        (CLEAN.replace("Malmö", '"Malmö'), "line 3 opens a quote"),
        (CLEAN.replace("Malmö", '"Malmö').replace("Nîmes", '"Nîmes'), "line 3 opens a quote"),
        (CLEAN.replace("Malmö", "Malmö\0"), "line 3 has a NUL"),
        (CLEAN.replace("rate", "km"), r"more than one column named 'km' \(columns 2 and 3\)"),
        (BODY, "line 1 holds values, not column names"),
        ("1,2\n2,4\n3,7\n", "line 1 holds values"),
        (HEADER, "no rows of data"),
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("temp\n12\n13\n", "only the column 'temp'"),
        ("km:price\n1:2\n3:4\n", "--separator"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_options_settle_the_layout(read):
    assert read(CLEAN + "Source: the dealer\n", "--skip-lines", "6").contents == EXPECTED
    assert read("a,b,c,d\n" + CLEAN, "--header-line", "2").contents == EXPECTED
    assert read(CLEAN.replace(",", " "), "--separator", "space").contents == EXPECTED
    assert read(BODY, "--no-header").column("x1") == EXPECTED[0]["km"]
    assert len(read(SAME["totals row"], "--all-rows").y) == 5


@pytest.mark.parametrize("header", ["0,1,2", "2021,2022,2023", "a,,c", "a,2022,c"])
def test_unusual_headers(read, header):
    assert read(f"{header}\n5,7,1\n9,3,8\n4,4,2\n").y == [1, 8, 2]


def test_a_row_without_numbers_is_not_taken_for_the_header(read):
    table = "city,2023,2024\nParis,1,2\nLyon,{0},{0}\nLyon,4,5\nParis,7,3\nNice,2,2\n"
    assert read(table.format("NA")).y == [2, 5, 3, 2]
    with pytest.raises(DataError, match="line 3"):
        read(table.format("secret"))


def test_a_table_of_text_alone(read):
    result = read("Survey,,\n\ncolour,size,kind\nred,big,a\nred,big,b\nblue,small,a\n")
    assert (list(result.X), result.y) == (["colour", "size"], ["a", "b", "a"])


def test_a_bad_first_row_is_not_taken_for_units_or_a_header(read):
    with pytest.raises(DataError, match="line 2, column 'price': 'unknown'"):
        read("city,price\nParis,unknown\nParis,1\nLyon,2\nLyon,3\n")


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1,1\n2,2\n3,3\n",
        "x,y\n1,2\n2,4\n3,6\n4,9\n10,20\n",
        "quality,y\nGood,2\nPoor,4\nAverage,5\nGood,6\nAverage,4.25\n",
        "film,y\nAlien,4\nTotal Recall,4\nAlien,5\nDim Sum,3\n",
        "cover,y\nTotal,2\nPartial,4\nPartial,5\nTotal,7\n",
        "x,y\n" + "".join(f"{i},{2**i}\n" for i in range(40)),
        "x,y\n" + "1,-1\n-1,1\n" * 8 + "1,1\n1,1\n",
        "x,y\n" + "0,1\n1,0\n" * 6 + "0,0\n",
    ],
)
def test_rows_that_only_resemble_totals_are_kept(read, content):
    assert len(read(content).y) == content.count("\n") - 1


def test_totals_of_a_streamed_file(read, small_blocks):
    rows = "".join(f"{i},{i * i}\n" for i in range(500))
    total = f"{sum(range(500))},{sum(i * i for i in range(500))}\n"
    assert read("x,y\n" + rows + total + ",\n" * 600).column("x") == list(range(500))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(st.text('ab,;"\n ', max_size=6), min_size=2, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([32, 1024]),
)
def test_any_text_survives_quoting(read, monkeypatch, words, separator, quoting, piece_size):
    monkeypatch.setattr(formats, "PIECE_SIZE", piece_size)
    words = ["a", *words]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([["x", "y"], *([word, 1] for word in words)])
    result = read(text.getvalue(), "--use", "x", "--separator", separator)
    assert result.column("x") == [word.strip() or None for word in words]


def test_quotes_inside_a_field_are_ordinary_characters(read):
    result = read('x,y\n5" disk,1\n"a, b",2\n3" disk,3\n5" disk,4\n')
    assert result.column("x") == ['5" disk', "a, b", '3" disk', '5" disk']
