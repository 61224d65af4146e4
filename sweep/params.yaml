# The second paper's study, which `make sweep` runs. docs/study.md describes the keys.
study:
  images:
    mnist: {path: data/sample, limit: 3000}
    cifar10: {path: data/sample, limit: 3000}
  tables:
    pima: {path: data/sample/pima.csv, target: diabetes}
    mushroom: {path: data/sample/mushroom.csv, target: class, limit: 3000}
  splits: {folds: 5, enough_rows: 600}
  imputers: {images: [mean, knn], tables: [mean, knn, mice]}
  mechanisms: {images: [mcar, localized], tables: [mcar, mar]}
  missing_rates: [0.0, 0.2, 0.35, 0.5]
  seeds: [0, 1]
  networks: [shallow, deep, conv]   # conv is for images only
  epochs: 8
