"""The solvers. `least_squares`, `huber` and `likelihood` each fit one family of losses."""
