"""Fitting an embedding to facts."""
