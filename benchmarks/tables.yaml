# The study of docs/results/tables:  gapless study benchmarks/tables.yaml
# docs/performance.md says where its fourteen CSV files come from.
study:
  tables: [data/own/study, {adult: {keep: ["99999"]}}]   # the highest capital gain, and no code for a gap
  every_table: {limit: 900}
  splits: {folds: 3, enough_rows: 100}   # one split, which tests a third of the rows
  imputers: [auto, mean, knn, mice, softimpute, missforest, r_mice]
  mechanisms: [mcar, mar, mnar]
  missing_rates: [0.2]
  seeds: [0, 1, 2]
  networks: []
  timeout: 180
