"""The model folder, its checkpoints, and exports."""
