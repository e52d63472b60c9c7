"""R², for whoever has the two sums."""


def explained_share(squared_error: float, spread: float) -> float:
    """Return R² from the squares about the predictions and about the mean; 1 or 0 if constant."""
    return 1 - squared_error / spread if spread else float(squared_error == 0)
