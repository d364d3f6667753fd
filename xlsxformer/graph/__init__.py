"""Matrices that know their NumPy value, their formula and their gradient."""
