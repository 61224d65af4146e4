# Sixteen tables under three mechanisms:  gapless study benchmarks/tables.yaml
# data/own/study holds them as CSV files:
# - from the UCI repository: abalone, adult, ionosphere, letter, mushroom, vehicle and wine; from R's mlbench: pima;
# - from Grzesiak et al.'s benchmark (ChristopheMuller/benchmark): airfoil, enb, eye_movement, german, windspeed,
#   worldcup and yeast; from R's mice: boys.
study:
  tables:
    - data/own/study
    - abalone: {target: rings}
      adult: {target: income}
      ionosphere: {target: Class}
      letter: {target: lettr}
      mushroom: {target: class}
      pima: {target: diabetes}
      vehicle: {target: Class}
      wine: {target: quality, columns: {quality: {role: number}}}
  every_table: {limit: 750}
  splits: {folds: 3, enough_rows: 100}   # one split, which tests a third of the rows
  imputers: [auto, mean, knn, mice, softimpute, iterative, missforest, miceforest, r_mice]
  mechanisms: [mcar, mar, mnar]
  missing_rates: [0.2]
  seeds: [0, 1, 2]
  timeout: 180
