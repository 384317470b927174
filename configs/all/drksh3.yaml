# Unfolded drkN SH3 with every type of data that it has. ../drksh3.yaml credits X-EISD's files; the RDCs are from
# github.com/paulrobustelli/Borthakur_MaxEnt_IDPs_2024.
name: drksh3
sequence: MEAIAKHDFSATADDELSFRKTQILKILNMEDDSNWYRAELDGKEGLIPSNYIEMKNHD
seed: 1
data:
  - {type: jc, file: ../../../shared/data/proteins/drksh3/xeisd/drksh3_JC.txt}
  - {type: noe, file: ../../../shared/data/proteins/drksh3/xeisd/drksh3_noes.txt}
  - {type: pre, file: ../../../shared/data/proteins/drksh3/xeisd/drksh3_pres.txt}
  - {type: fret, residues: [1, 59], value: 0.55, error: 0.02, r0: 44, linker_factor: 1.05862}
  - {type: cs, file: ../../../shared/data/proteins/drksh3/xeisd/drksh3_CS.txt}
  - {type: saxs, file: ../../../shared/data/proteins/drksh3/xeisd/unfolded_saxs_exp.txt}
  - {type: rdc, file: ../../../shared/data/proteins/drksh3/borthakur/RDC.exp.dat}
  - {type: rh, value: 20.3, error: 0.3}
