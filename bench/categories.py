"""Judge the forests' handling of many-level categories on real tables.

`python -m bench.categories` prints held-out skill (R², or Brier skill for classes), as a mean over
splits, for fastml and three references. `--only fastml` leaves the references out.
"""

import argparse

import numpy as np
import pandas as pd

import fastml
from bench.datasets import as_numbers, r_table

MOST_ROWS = 12_000
MANY_LEVELS = 32
N_TREES = 60

# Package, table, target, whether that is a class, and the columns that would give it away.
TABLES = [
    ("AER", "EquationCitations", "cites", False, "selfcites othercites theocites nontheocites"),
    ("AER", "Guns", "violent", False, "murder robbery"),
    ("AER", "ResumeNames", "call", True, ""),
    ("AER", "USSeatBelts", "fatalities", False, ""),
    ("carData", "Blackmore", "exercise", False, ""),
    ("carData", "MplsStops", "problem", True, "date citationIssued"),
    ("causaldata", "restaurant_inspections", "inspection_score", False, ""),
    ("causaldata", "scorecard", "earnings_med", False, "unitid"),
    ("causaldata", "social_insure", "takeup_survey", True, "pre_takeup_rate"),
    ("DAAG", "nassCDS", "dead", True, "injSeverity"),
    ("dplyr", "storms", "wind", False, "status category pressure"),
    ("dslabs", "movielens", "rating", False, "movieId"),
    ("dslabs", "polls_us_election_2016", "adjpoll_trump", False, "rawpoll_trump startdate enddate"),
    ("dslabs", "us_contagious_diseases", "weeks_reporting", False, ""),
    ("Ecdat", "SumHes", "sr", False, ""),
    ("gapminder", "gapminder", "lifeExp", False, ""),
    ("ggplot2", "txhousing", "median", False, "volume"),
    ("HistData", "GaltonFamilies", "childHeight", False, "childNum"),
    ("HLMdiag", "radon", "log.radon", False, "county"),
    ("HSAUR", "Forbes2000", "category", True, ""),
    ("medicaldata", "covid_testing", "result", True, "ct_result subject_id"),
    ("modeldata", "hotel_rates", "avg_price_per_room", False, "arrival_date"),
    ("modeldata", "lending_club", "Class", True, ""),
    ("modeldata", "mlc_churn", "churn", True, ""),
    ("modeldata", "Sacramento", "price", False, ""),
    ("modeldata", "tate_text", "year", False, "id"),
    ("mosaicData", "TenMileRace", "net", False, "time"),
    ("nlme", "Milk", "protein", False, ""),
    ("nycflights13", "planes", "year", False, ""),
    ("openintro", "birds", "effect", True, "date"),
    ("openintro", "cpu", "tdp", False, "released"),
    ("openintro", "get_it_dunn_run", "sex", True, "date"),
    ("openintro", "loans_full_schema", "homeownership", True, ""),
    ("openintro", "mlbbat10", "position", True, ""),
    ("openintro", "mn_police_use_of_force", "race", True, "response_datetime"),
    ("openintro", "nycflights", "arr_delay", False, "dep_delay dep_time arr_time hour minute"),
    (
        "openintro",
        "seattlepets",
        "species",
        True,
        "license_issue_date primary_breed secondary_breed",
    ),
    ("plyr", "baseball", "hr", False, "rbi r"),
    ("ratdat", "surveys", "weight", False, "hindfoot_length"),
    ("sandwich", "InstInnovation", "tobinq", False, ""),
    ("Stat2Data", "Kershaw", "Swing", True, "Outcome Class Result Time"),
    ("Stat2Data", "Titanic", "Survived", True, ""),
    ("stevedata", "TV16", "votetrump", True, ""),
    ("vcd", "Bundesliga", "HomeGoals", False, "Date"),
    ("wooldridge", "census2000", "lweekinc", False, ""),
]


def load(package, name, target, has_classes, dropped):
    X, y = r_table(package, name, target, dropped.split())
    rows = np.sort(np.random.default_rng(0).permutation(len(X))[:MOST_ROWS])
    X, y = X.iloc[rows].reset_index(drop=True), y[rows]
    X = X.loc[:, X.notna().any()]
    texts = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
    X = X.astype(dict.fromkeys(texts, "category")).rename(
        columns=lambda c: f"c{X.columns.get_loc(c)}"
    )
    return X, pd.factorize(y, sort=True)[0] if has_classes else y.astype(float)


def contestants(X, has_classes, seed):
    """Yield each one's name, model and table."""
    ours = fastml.RandomForestClassifier if has_classes else fastml.RandomForestRegressor
    yield "fastml", ours(N_TREES, random_state=seed), X

    import lightgbm
    from sklearn import ensemble

    few = [c for c in X if X[c].dtype != "category" or len(X[c].cat.categories) <= MANY_LEVELS]
    yield "without", ours(N_TREES, random_state=seed), X[few].assign(constant=0)
    forest = getattr(ensemble, ours.__name__)
    yield "scikit-learn", forest(N_TREES, random_state=seed, n_jobs=-1), as_numbers(X)
    boosted = lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor
    yield "LightGBM", boosted(random_state=seed, verbose=-1, n_jobs=1), X


def skill(model, X, y, has_classes, is_held_out):
    model.fit(X[~is_held_out], y[~is_held_out])
    if has_classes:
        truth = (y[:, None] == model.classes_).astype(float)
        predicted = model.predict_proba(X[is_held_out])
    else:
        truth, predicted = y, model.predict(X[is_held_out])
    baseline = truth[~is_held_out].mean(axis=0)
    truth = truth[is_held_out]
    return 1 - np.sum((truth - predicted) ** 2) / np.sum((truth - baseline) ** 2)


def judge(X, y, has_classes, n_splits, only=None):
    """Return each contestant's mean skill."""
    scores = {}
    for seed in range(n_splits):
        is_held_out = np.random.default_rng(seed).random(len(y)) < 0.3
        for name, model, table in contestants(X, has_classes, seed):
            scores.setdefault(name, []).append(skill(model, table, y, has_classes, is_held_out))
            if name == only:
                break
    return {name: np.mean(values) for name, values in scores.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", choices=["fastml"])
    options = parser.parse_args()
    rows = {
        entry[1]: judge(*load(*entry), entry[3], options.splits, options.only) for entry in TABLES
    }
    results = pd.DataFrame(rows).T
    results.loc["mean"] = results.mean()
    print(results.round(3).to_string())


if __name__ == "__main__":
    main()
