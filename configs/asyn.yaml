# α-synuclein, fitted to its couplings and all 762 PREs. FRET is scored, but never fitted.
# PREs and FRET are X-EISD's (Lincoff et al. 2020, doi:10.1038/s42004-020-0323-0; github.com/Oufan75/X-EISD).
# The couplings (github.com/jferrie3/AbInitioVO-and-FastFloppyTail) stand in for the DynamICE authors' unpublished file.
name: asyn
sequence: MDVFMKGLSKAKEGVVAAAEKTKQGVAEAAGKTKEGVLYVGSKTKEGVVHGVATVAEKTKEQVTNVGGAVVTGVTAVAQKTVEGAGSIAAATGFVKKDQLGKNEEGAPQEGILEDMPVDPDNEAYEMPSEEGYQDYEPEA
seed: 1
ensemble_size: 100  # as in the DynamICE paper
data:
  - {type: jc, file: ../../shared/data/proteins/asyn/ferrie/Bax_3JHNHa.csv}
  - {type: pre, file: ../../shared/data/proteins/asyn/xeisd/asyn_pres.txt}
  - {type: fret, file: ../../shared/data/proteins/asyn/xeisd/asyn_efret.txt, use: validate}
