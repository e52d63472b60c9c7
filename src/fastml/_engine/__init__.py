"""The engines, which train and hold models without knowing of estimators."""
