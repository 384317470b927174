# An invented peptide with SYNTHETIC data, computed from a known ensemble that is partly helical at residues 7-15.
name: synthetic-demo
sequence: GSDTNSEAQLKAQLKQGSDTRSGK
seed: 1
ensemble_size: 300
data:
  - {type: jc, file: couplings.csv}
  - {type: noe, file: noes.csv}
  - {type: fret, file: fret.csv, use: validate}  # scored, but never fitted
