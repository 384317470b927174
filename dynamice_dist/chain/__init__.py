"""Sequences, topologies, the builder from torsions to coordinates, and the clash filter."""
