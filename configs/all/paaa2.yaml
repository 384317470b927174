# PaaA2. Shifts and curve are entry 5AAA of the Protein Ensemble Database, by way of
# github.com/jferrie3/AbInitioVO-and-FastFloppyTail; the RDCs are from github.com/paulrobustelli/Borthakur_MaxEnt_IDPs_2024.
name: paaa2
sequence: MDYKDDDDKNRALSPMVSEFETIEQENSYNEWLRAKVATSLADPRPAIPHDEVERRMAERFAKMRKERSKQ
seed: 1
data:
  - {type: cs, file: ../../../shared/data/proteins/paaa2/ped/5AAA-chemshifts.list}
  - {type: saxs, file: ../../../shared/data/proteins/paaa2/ped/5AAA-saxs.dat}
  - {type: rdc, file: ../../../shared/data/proteins/paaa2/borthakur/RDC.exp.dat}
