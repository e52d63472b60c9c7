"""Tables that no change to fastml was tuned on. Once one has been, move it to `cases`."""

# The package and table, its target, whether that holds classes, the columns left out, the number
# of trees, and the linear model.
FRESH_TABLES = [
    ("Ecdat/HI", "whi", True, "hhi2", 50, "logistic"),
    ("openintro/yrbss", "gender", True, "", 100, "logistic"),
    ("stevedata/gss_abortion", "partyid", True, "id pid", 20, "logistic"),
    ("sampleSelection/nlswork", "ln_wage", False, "idcode", 20, "least squares"),
    ("modeldata/check_times", "check_time", False, "package", 30, "elastic net"),
    ("Ecdat/VietNamI", "lnhhexp", False, "", 30, "ridge"),
]
