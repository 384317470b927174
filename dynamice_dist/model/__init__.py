"""The GRNN: its presets, its weights, the torch network that trains and the tables that samplers run."""
