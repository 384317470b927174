"""Run folders: their inputs, ensembles, metrics and checkpoints."""
