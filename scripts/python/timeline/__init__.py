"""Draws when the kernels and the copies of one call ran."""
