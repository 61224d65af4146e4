# The manual's reference describes every key. Override one with `dvc exp run -S key=value`.
seed: 0
missing_rate: 0.2  # the share of values hidden, in every experiment
scale: sample       # or full
score_on: test      # or validation, a sixth of the training data: use that while tuning
device: auto        # or cpu, cuda
loss: squared       # or absolute, for which auto fills a table with medians

images:
  mnist: {path: data/sample}
  fashion_mnist: {path: data/sample}
  # cifar10: {path: data/sample}
  # photos: {path: data/own/photos}
tables:
  pima: {path: data/sample/pima.csv, target: diabetes}
  mushroom: {path: data/sample/mushroom.csv, target: class}
splits: {folds: 5, enough_rows: 1500}

# Training data has gaps too. knn, mice and mean always run; `methods` join them.
incomplete:
  images: {mechanism: localized, methods: [unet], effort: 0.5}
  tables: {mechanism: mcar, methods: [miceforest, auto], effort: 1.0}
# Other people's methods. For example, in place of the {}:
#   soft: {path: examples/soft_impute.py, class: SoftImpute, experiments: [square, incomplete]}
#   r_mice: {path: examples/mice.R, command: Rscript examples/mice.R, dataset: pima}
external: {}

# What `gapless study` runs; no stage reads it.
study:
  # tables: data/own/tables   # a folder or a list; by default, the tables above
  imputers:
  - mean
  - knn
  - mice
  - softimpute
  - iterative
  - missforest
  - auto
  mechanisms:
  - mcar
  - mar
  - mnar
  missing_rates:
  - 0.2
  seeds:
  - 0
  - 1
  - 2
  every_table: {limit: 1000}
  splits: {folds: 5, enough_rows: 200}

dae:
  width: 8
  decoder_share: 0.5
  latent: 96
  sigma: 0.7
  noise_top: 1.0
  epochs: 6
  batch: 100
  rate: 0.01
wae:
  width: 8
  decoder_share: 0.5
  latent: 96
  sigma: 0.7
  noise_top: 0.75
  penalty: 0.3
  epochs: 6
  batch: 100
  rate: 0.01
# The paper starts from noise too, and its step is 0.001.
dynamics: {step: 1.0, start: noise, tolerance: 0.002, horizon: 100}
ce: {width: 16, hole_rate: 0.2, epochs: 7, batch: 64, rate: 0.015}
unet:
  width: 24
  depth: 1
  denoise: 0.1
  hole_rate: 0.2
  epochs: 7.5
  batch: 64
  rate: 0.01
knn: {k: 5}
mice: {ridge: 0.5}
miceforest: {iterations: 3}   # on validation cells of these tables, 5 is no better
auto: {}
interpolate: {}
locf: {}

classifier:
  network: shallow
  hidden: 784
  epochs: 10
  dropout: 0.25
  mask: false
  rescale: false
judge: {network: conv, epochs: 2}   # says whether a filled image is recognised
draws: {images: 100, each: 8}
figure1: {datasets: [mnist], classes: [0, 1, 2], width: 8, epochs: 8}
