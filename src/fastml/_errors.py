"""The errors and warnings that fastml raises."""


class DataError(ValueError):
    """The features, target or weights cannot be used."""


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type."""


class ModelFileError(ValueError):
    """A model file is damaged, is not a model, or comes from a newer release."""
