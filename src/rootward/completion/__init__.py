"""Answers from a trained model: predictions, suggestions, audits and extensions."""
