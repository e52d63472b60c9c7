"""The tables on which the auto forest was designed, and as many on which it was only judged."""

from bench.real_tables import Table

MOST_ROWS = 250_000
_RATINGS = " ".join(f"r{share}" for share in range(1, 11))
_ARRIVAL = "dep_delay dep_time arr_time air_time time_hour"

# Within each kind, tables go to the two halves in turn.
_SMALL_REGRESSIONS = [
    Table("modeldata/ames", "Sale_Price", False),
    Table("modeldata/concrete", "compressive_strength", False),
    Table("ISLR/Wage", "wage", False, "logwage"),
    Table("modeldata/Sacramento", "price", False),
    Table("ISLR/College", "Grad.Rate", False),
    Table("mosaicData/SaratogaHouses", "price", False),
    Table("modeldata/deliveries", "time_to_delivery", False),
    Table("modeldata/hotel_rates", "avg_price_per_room", False, dates="arrival_date"),
    Table("Ecdat/Computers", "price", False),
    Table("AER/NMES1988", "visits", False),
    Table("datasets/quakes", "mag", False),
    Table("wooldridge/wage2", "lwage", False, "wage"),
    Table("ggplot2/txhousing", "median", False, "volume"),
    Table("nlme/MathAchieve", "MathAch", False),
    Table("AER/CollegeDistance", "score", False),
    Table("dplyr/storms", "wind", False, "status category"),
]
_SMALL_CLASSIFICATIONS = [
    Table("modeldata/credit_data", "Status", True),
    Table("modeldata/mlc_churn", "churn", True),
    Table("modeldata/attrition", "Attrition", True),
    Table("modeldata/cells", "class", True, "case"),
    Table("modeldata/hpc_data", "class", True),
    Table("modeldata/wa_churn", "churn", True),
    Table("modeldata/lending_club", "Class", True),
    Table("ISLR/Caravan", "Purchase", True),
    Table("ISLR/OJ", "Purchase", True),
    Table("AER/HMDA", "deny", True),
    Table("DAAG/spam7", "yesno", True),
    Table("carData/BEPS", "vote", True),
    Table("openintro/mlbbat10", "position", True, "name"),
    Table("openintro/loans_full_schema", "homeownership", True),
    Table("Stat2Data/Kershaw", "PitchType", True, "Outcome Class Result Time"),
    Table("openintro/email", "spam", True, dates="time"),
]
_LARGE = [
    Table("ggplot2/diamonds", "price", False),
    Table("ggplot2movies/movies", "rating", False, f"title {_RATINGS}"),
    Table("nycflights13/flights", "arr_delay", False, _ARRIVAL),
    Table("dslabs/movielens", "rating", False, "movieId"),
    Table("stevedata/TV16", "votetrump", True),
    Table("carData/MplsStops", "problem", True, "idNum citationIssued", "date"),
    Table("AER/Fertility", "work", False),
    Table("causaldata/mortgages", "home_ownership", True),
    Table("DAAG/nassCDS", "dead", True, "injSeverity caseid"),
    Table("AER/CPSSW8", "earnings", False),
    Table("nycflights13/weather", "temp", False, "dewp time_hour"),
    Table("causaldata/scorecard", "earnings_med", False, "unitid"),
    Table("Ecdat/DoctorContacts", "mdu", False),
    Table("ratdat/complete", "sex", True, "record_id"),
]
_KINDS = (_SMALL_REGRESSIONS, _SMALL_CLASSIFICATIONS, _LARGE)
HALVES = {
    "design": [table for kind in _KINDS for table in kind[::2]],
    "judged": [table for kind in _KINDS for table in kind[1::2]],
}
