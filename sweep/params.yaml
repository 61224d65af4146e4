# `make sweep` queues one experiment for each combination in the grid.
grid:
  missing_rates: [0.0, 0.2, 0.35, 0.5]
  mechanisms: [{images: mcar, tables: mcar}, {images: localized, tables: mar}]
  seeds: [0, 1]

# What one experiment does. The grid sets the first three.
missing_rate: 0.2
mechanism: {images: mcar, tables: mcar}
seed: 0
study:
  images:
    mnist: {path: data/sample, limit: 3000}
    cifar10: {path: data/sample, limit: 3000}
  tables:
    pima: {path: data/sample/pima.csv, target: diabetes}
    mushroom: {path: data/sample/mushroom.csv, target: class, limit: 3000}
  splits: {folds: 5, enough_rows: 600}
  imputers: {images: [mean, knn], tables: [mean, knn, mice]}
  networks: [shallow, deep, conv]   # conv is for images only
  epochs: 8
