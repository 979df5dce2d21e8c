"""Estimators under scikit-learn's own names."""
