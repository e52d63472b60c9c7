"""The solvers. `regression` and `general` choose among the others by the problem's shape."""
