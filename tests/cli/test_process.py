"""What only a real process shows: pipes, terminals, signals and imports."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fastml as package
from tests.cli.tables import CARS, EXAMPLES, SALES

COMMAND = [sys.executable, "-m", "fastml"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(package.__file__).parents[1])}


def run(*arguments, **how):
    return subprocess.run(arguments, capture_output=True, env=ENVIRONMENT, timeout=120, **how)


def test_standard_input(fastml):
    piped = run(
        *COMMAND, "train", "linear", "-", "-o", "m", input=CARS.read_text().encode("utf-16")
    )
    assert piped.stdout.decode() == fastml(f"train linear {CARS}").out
    piped = run(*COMMAND, "predict", "m", "-", input=CARS.read_bytes())
    assert piped.stdout.decode() == fastml(f"predict m {CARS}").out


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_closed_pipe_is_quiet(fastml, write):
    fastml(f"train linear {CARS} -o m")
    arguments = [*COMMAND, "predict", "m", write("km\n" + "1000\n" * 100_000)]
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, stdout=pipe, stderr=pipe, env=ENVIRONMENT) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize(
    ("training", "values"),
    [
        (f"linear {CARS}", "km=100000"),
        (f"forest {SALES} --trees 3", "plan=plus region= months=3 monthly_spend=9 support_calls=1"),
    ],
)
def test_typed_values_need_no_heavy_library(fastml, training, values):
    fastml(f"train {training} -o m")
    result = run(sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "m", *values.split())
    imported = set(re.findall(r"\| +(\w+)", result.stderr.decode()))
    assert result.returncode == 0 and "numpy" in imported
    assert not imported & {"pandas", "scipy", "pyarrow", "matplotlib", "tqdm", "sklearn"}


@pytest.mark.parametrize("table", ["t.csv", "t.parquet"])
def test_a_table_is_predicted_without_importing_pandas(fastml, table):
    frame = pd.read_csv(SALES).assign(day="2024-01-31")
    frame.to_csv("t.csv", index=False, na_rep="NA"), frame.to_parquet("t.parquet")
    fastml(f"train linear {table} --target monthly_spend -o m")
    result = run(sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "m", table)
    assert result.returncode == 0 and not re.search(rb"\| +pandas\b", result.stderr)


def test_ctrl_c_is_quiet(fastml, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fastml.cli.train.run", interrupt)
    assert package.cli.main(["train", "linear", str(CARS)]) == 130
    assert capsys.readouterr().err == "fastml: interrupted\n"


@pytest.mark.parametrize("page", ["examples/README.md", "docs/command.md"])
def test_the_documented_lines_run(fastml, page):
    blocks = re.findall(r"```sh\n(.*?)```", (EXAMPLES.parent / page).read_text("utf-8"), re.DOTALL)
    lines = [shlex.split(line, comments=True) for line in "".join(blocks).splitlines()]
    assert len(lines) > 5
    for _, *words in lines:
        words = [str(EXAMPLES.parent / w) if w.startswith("examples/") else w for w in words]
        outcome = fastml(shlex.join(words))
        assert outcome.out or outcome.err
