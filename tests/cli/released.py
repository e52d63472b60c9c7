"""Save models with a release's command, beside their tables and what it predicted for them.

Run `python tests/cli/released.py FOLDER` with that release on the path. Never rewrite a folder.
"""

import random
import subprocess
import sys
from pathlib import Path

# Each column's ways of spelling the value numbered i: the first for training, the second later.
COLUMNS = {
    "city": lambda i: (["Paris", "Oslo", "OSLO", "São Paulo", "NA"][i % 5],) * 2,
    "plan": lambda i: [("basic", "BASIC"), ("Plus one", "plus_one"), ("None", "gold")][i % 3],
    "country": lambda i: [("NA", "NA"), ("US", "us"), ("", "")][i % 3],
    "zip": lambda i: [("01234", "1234"), ("75001", "75001.0"), ("00501", "00501")][i % 3],
    "member": lambda i: [("yes", "TRUE"), ("no", "0"), ("?", "-")][i % 3],
    "garage": lambda i: [("yes", "Y"), ("none", "none")][i % 2],
    "share": lambda i: (f"{i}%", f"{i / 100}"),
    "rate": lambda i: (f"{i / 64}", f"{i / 0.64:.4f}%"),
    "fee": lambda i: (f"${i * 111.5:,.2f}", f"{i * 111.5:.2f}".replace(".", ",")),
    "trip": lambda i: (f"{i} km", f"{i}"),
    "debt": lambda i: (f"({i}.5)" if i % 4 else "NULL", f"-{i}.5" if i % 4 else "n/a"),
    "day": lambda i: (f"{i % 28 + 1}/{i % 12 + 1}/2023", f"2023-{i % 12 + 1:02}-{i % 28 + 1:02}"),
    "stamp": lambda i: (f"2024-03-01T10:{i:02}:00+01:00", f"Mar 1, 2024 9:{i:02} am"),
    "month": lambda i: (["Jan-19", "Feb-19", "Mar-19"][i % 3],) * 2,
    "wait": lambda i: (f"{i * 3}:30", f"{i * 3}:30:00"),
    "'grade'": lambda i: (f"'{i % 3}'",) * 2,
}
MODELS = {
    "linear": "linear --target price --drop sold",
    "forest": "forest --target price --drop sold --trees 4",
    "classes": "tree --target sold --drop price",
    "logistic": "linear --target sold --drop price",
}
TABLES = ("training", "respelled")


def write_tables(folder):
    draw = random.Random(0).randrange
    rows = [[(name, name.upper()) for name in [*COLUMNS, "price", "sold"]]]
    for _ in range(40):
        targets = [(f"{draw(900)} €",) * 2, [("yes", "TRUE"), ("no", "FALSE")][draw(2)]]
        rows.append([*(spell(draw(60)) for spell in COLUMNS.values()), *targets])
    for side, (name, separator) in enumerate(zip(TABLES, "\t;", strict=True)):
        text = "".join(separator.join(cell[side] for cell in row) + "\n" for row in rows)
        (folder / f"{name}.csv").write_text(text, "utf-8")


def main(folder):
    def run(line):
        command = [sys.executable, "-m", "fastml", *line.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    write_tables(folder)
    for name, options in MODELS.items():
        kind, _, rest = options.partition(" ")
        run(f"train {kind} training.csv {rest} -o {name}.fastml")
        for table in TABLES:
            extra = "--probabilities" * (name == "logistic")
            run(f"predict {name}.fastml {table}.csv {extra} -o {name}-{table}.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
