"""Ensembles against data: X-EISD scores, and what each conformer costs a fit."""
