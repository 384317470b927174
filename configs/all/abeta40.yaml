# Aβ40. The files are from github.com/paulrobustelli/Borthakur_MaxEnt_IDPs_2024.
name: abeta40
sequence: DAEFRHDSGYEVHHQKLVFFAEDVGSNKGAIIGLMVGGVV
seed: 1
data:
  - {type: jc, file: ../../../shared/data/proteins/abeta40/borthakur/JHNHA.exp.dat}
  - {type: cs, file: ../../../shared/data/proteins/abeta40/borthakur/CS.exp.dat}
  - {type: rdc, file: ../../../shared/data/proteins/abeta40/borthakur/RDC.exp.dat, missing: 0}
  - {type: rg, file: ../../../shared/data/proteins/abeta40/borthakur/Rgyr-all.exp.dat}
