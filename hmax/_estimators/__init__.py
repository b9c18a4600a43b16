"""The scikit-learn estimators, and how they learn."""
