# α-synuclein with every type of data that it has. ../asyn.yaml credits the couplings, PREs and FRET. The RDCs are from
# the couplings' source, the shifts from github.com/paulrobustelli/Borthakur_MaxEnt_IDPs_2024, and the curve from
# github.com/KULL-Centre/ColabCALVADOS.
name: asyn
sequence: MDVFMKGLSKAKEGVVAAAEKTKQGVAEAAGKTKEGVLYVGSKTKEGVVHGVATVAEKTKEQVTNVGGAVVTGVTAVAQKTVEGAGSIAAATGFVKKDQLGKNEEGAPQEGILEDMPVDPDNEAYEMPSEEGYQDYEPEA
seed: 1
data:
  - {type: jc, file: ../../../shared/data/proteins/asyn/ferrie/Bax_3JHNHa.csv}
  - {type: pre, file: ../../../shared/data/proteins/asyn/xeisd/asyn_pres.txt}
  - {type: saxs, file: ../../../shared/data/proteins/asyn/kull/aSyn.dat}
  - {type: cs, file: ../../../shared/data/proteins/asyn/borthakur/CS.exp.dat}
  - {type: fret, file: ../../../shared/data/proteins/asyn/xeisd/asyn_efret.txt}
  - {type: rdc, file: ../../../shared/data/proteins/asyn/ferrie/asyn_PALES.in}
  - {type: jc, file: ../../../shared/data/proteins/asyn/ferrie/Bax_3JCC.csv, coupling: 3JCC}
