"""Graphs: reading, splitting and describing them. Nothing here imports PyTorch."""
