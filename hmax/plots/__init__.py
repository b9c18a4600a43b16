"""Figures. They only read results."""
