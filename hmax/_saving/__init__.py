"""Saving any estimator, and opening what earlier releases saved."""
