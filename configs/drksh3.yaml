# Unfolded drkN SH3, fitted to its couplings and NOEs. PREs and FRET are scored, but never fitted.
# The files are X-EISD's (Lincoff et al. 2020, doi:10.1038/s42004-020-0323-0; github.com/Oufan75/X-EISD).
name: drksh3
sequence: MEAIAKHDFSATADDELSFRKTQILKILNMEDDSNWYRAELDGKEGLIPSNYIEMKNHD
seed: 1
ensemble_size: 100  # as in the DynamICE paper
data:
  - {type: jc, file: ../../shared/data/proteins/drksh3/xeisd/drksh3_JC.txt}
  - {type: noe, file: ../../shared/data/proteins/drksh3/xeisd/drksh3_noes.txt}
  - {type: pre, file: ../../shared/data/proteins/drksh3/xeisd/drksh3_pres.txt, use: validate}
  - {type: fret, residues: [1, 59], value: 0.55, error: 0.02, r0: 44, linker_factor: 1.05862, use: validate}
