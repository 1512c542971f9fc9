"""Filtered ranks, the metrics made from them, and the baselines that stand beside a model."""
