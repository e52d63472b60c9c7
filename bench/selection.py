"""The selection forest's accuracy beside a random forest's and one tree's."""

from functools import partial

from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, cross_val_score

import fastml
from bench import datasets

TABLES = {
    "wine": partial(load_wine, return_X_y=True),
    "digits": datasets.digits,
    "ames": datasets.ames,
    "diamonds": datasets.diamonds,
}

if __name__ == "__main__":
    folds = KFold(5, shuffle=True, random_state=0)
    for name, load in TABLES.items():
        X, y = load()
        task = "Regressor" if y.dtype.kind == "f" else "Classifier"
        for kind in ("SelectionForest", "RandomForest", "DecisionTree"):
            model = getattr(fastml, kind + task)(random_state=0)
            print(f"{name}, {kind}: {cross_val_score(model, X, y, cv=folds).mean():.2f}")
