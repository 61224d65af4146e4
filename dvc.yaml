# A stage lists the source that it imports, because DVC does not follow imports; a test keeps the lists true.
# Image sets and tables have a stage group each, sharing one definition through a YAML anchor.
vars:
  - python: python

stages:
  prepare-data:
    foreach: ${images}
    do: &prepare
      cmd: ${python} -m stages.prepare_data ${key}
      params: [seed, scale, score_on, "images.${key}"]
      deps:
        - stages/prepare_data.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/files
        - ${item.path}
      outs: ["data/prepared/${key}"]
  prepare-data-table:
    foreach: ${tables}
    do:
      <<: *prepare
      params: [seed, scale, score_on, splits, "tables.${key}"]

  inject-missingness:
    foreach: ${images}
    do: &inject
      cmd: ${python} -m stages.inject_missingness ${key}
      params: [seed, missing_rate, incomplete.images]
      deps:
        - stages/inject_missingness.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/missingness
        - data/prepared/${key}
      outs: ["data/benchmark/${key}"]
  inject-missingness-table:
    foreach: ${tables}
    do:
      <<: *inject
      params: [seed, missing_rate, incomplete.tables]

  # The square hole. The training file is the same at any rate, so a new rate retrains neither auto-encoder.
  train-dae:
    foreach: ${images}
    do: &autoencoder
      vars: [{method: dae}]
      cmd: ${python} -m stages.train ${key} ${method}
      params: [seed, device, "${method}"]
      deps:
        - stages/train.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/nets
        - src/gapless/pipeline/square.py
        - src/gapless/methods/dynamics
        - src/gapless/methods/knn.py
        - src/gapless/methods/${method}.py
        - data/benchmark/${key}/square/split-0/train.npy
      outs: ["data/models/${key}/${method}.npz"]
  train-wae:
    foreach: ${images}
    do: {<<: *autoencoder, vars: [{method: wae}]}
  train-ce:
    foreach: ${images}
    do: &masked
      <<: *autoencoder
      vars: [{method: ce}]
      params: [seed, device, missing_rate, "${method}"]
      deps:
        - stages/train.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/nets
        - src/gapless/missingness
        - src/gapless/pipeline/square.py
        - src/gapless/methods/${method}.py
        - data/benchmark/${key}/square/split-0/train.npy
  train-unet:
    foreach: ${images}
    do: {<<: *masked, vars: [{method: unet}]}

  impute: &impute
    matrix:
      dataset: ${images}
      method: [dae, wae]
    cmd: ${python} -m stages.impute ${item.dataset} ${item.method}
    params: [device, dynamics]
    deps:
      - stages/impute.py
      - stages/__init__.py
      - src/gapless/__init__.py
      - src/gapless/base
      - src/gapless/data
      - src/gapless/methods/__init__.py
      - src/gapless/pipeline/common
      - src/gapless/model.py
      - src/gapless/methods/shared
      - src/gapless/nets
      - src/gapless/pipeline/square.py
      - src/gapless/methods/dynamics
      - src/gapless/methods/knn.py
      - src/gapless/methods/${item.method}.py
      - data/models/${item.dataset}/${item.method}.npz
      - data/benchmark/${item.dataset}/square
    outs: ["data/results/${item.dataset}/square/${item.method}"]
  impute-masked:
    <<: *impute
    matrix:
      dataset: ${images}
      method: [ce, unet]
    params: [device, draws]
    deps:
      - stages/impute.py
      - stages/__init__.py
      - src/gapless/__init__.py
      - src/gapless/base
      - src/gapless/data
      - src/gapless/methods/__init__.py
      - src/gapless/pipeline/common
      - src/gapless/model.py
      - src/gapless/methods/shared
      - src/gapless/nets
      - src/gapless/missingness
      - src/gapless/pipeline/square.py
      - src/gapless/methods/${item.method}.py
      - data/models/${item.dataset}/${item.method}.npz
      - data/benchmark/${item.dataset}/square
  impute-baselines:
    foreach: ${images}
    do:
      cmd: ${python} -m stages.impute ${key} knn mice mean
      params: [seed, knn, mice]
      deps:
        - stages/impute.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/methods/knn.py
        - src/gapless/methods/mice.py
        - src/gapless/methods/mean.py
        - src/gapless/pipeline/square.py
        - data/benchmark/${key}/square
      outs:
        - data/results/${key}/square/knn
        - data/results/${key}/square/mice
        - data/results/${key}/square/mean

  # Incomplete training data.
  fill-baselines: &baselines
    foreach: ${images}
    do:
      cmd: ${python} -m stages.fit_and_fill ${key} knn mice mean
      params: [seed, knn, mice]
      deps:
        - stages/fit_and_fill.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/methods/knn.py
        - src/gapless/methods/mice.py
        - src/gapless/methods/mean.py
        - data/benchmark/${key}/incomplete
      outs:
        - data/results/${key}/incomplete/knn
        - data/results/${key}/incomplete/mice
        - data/results/${key}/incomplete/mean
  fill-baselines-table: {<<: *baselines, foreach: "${tables}"}
  fill: &fill
    matrix:
      dataset: ${images}
      method: ${incomplete.images.methods}
    cmd: ${python} -m stages.fit_and_fill ${item.dataset} ${item.method}
    params: [seed, device, missing_rate, incomplete.images.effort, "${item.method}"]
    deps:
      - stages/fit_and_fill.py
      - stages/__init__.py
      - src/gapless/__init__.py
      - src/gapless/base
      - src/gapless/data
      - src/gapless/methods/__init__.py
      - src/gapless/pipeline/common
      - src/gapless/model.py
      - src/gapless/methods/shared
      - src/gapless/nets
      - src/gapless/missingness
      - src/gapless/methods/dynamics
      - src/gapless/methods/blend
      - src/gapless/methods/knn.py
      - src/gapless/methods/${item.method}.py
      - data/benchmark/${item.dataset}/incomplete
    outs: ["data/results/${item.dataset}/incomplete/${item.method}"]
  fill-table:
    <<: *fill
    matrix:
      dataset: ${tables}
      method: ${incomplete.tables.methods}
    params: [seed, device, missing_rate, incomplete.tables.effort, "${item.method}"]
  import-fill:
    foreach: ${external}
    do:
      cmd: ${python} -m stages.import_fill ${key}
      deps:
        - stages/import_fill.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/files
        - src/gapless/pipeline/external.py
        - data/benchmark/${item.dataset}/incomplete
        - ${item.path}
      outs: ["data/results/${item.dataset}/incomplete/${key}"]

  train-annmind: &annmind
    foreach: ${images}
    do:
      cmd: ${python} -m stages.train_annmind ${key}
      params: [seed, device, classifier]
      deps:
        - stages/train_annmind.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/nets
        - src/gapless/classifiers
        - src/gapless/pipeline/classify.py
        - data/benchmark/${key}/incomplete
      outs: ["data/results/${key}/annmind.npz"]
  train-annmind-table: {<<: *annmind, foreach: "${tables}"}
  train-classifiers: &classifiers
    foreach: ${images}
    do:
      cmd: ${python} -m stages.train_classifiers ${key}
      params: [seed, device, classifier]
      deps:
        - stages/train_classifiers.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/nets
        - src/gapless/classifiers
        - src/gapless/pipeline/classify.py
        - data/prepared/${key}
        - data/benchmark/${key}/incomplete
        - data/results/${key}/incomplete/knn
        - data/results/${key}/incomplete/mice
        - data/results/${key}/incomplete/mean
      outs: ["data/results/${key}/classifiers.npz"]
  train-classifiers-table: {<<: *classifiers, foreach: "${tables}"}

  train-judge:
    foreach: ${images}
    do:
      cmd: ${python} -m stages.train_judge ${key}
      params: [seed, device, judge]
      deps:
        - stages/train_judge.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/model.py
        - src/gapless/methods/shared
        - src/gapless/nets
        - src/gapless/classifiers
        - src/gapless/pipeline/classify.py
        - data/prepared/${key}
      outs: ["data/results/${key}/judge.npz"]
  train-vae:
    foreach: ${figure1.datasets}
    do:
      cmd: ${python} -m stages.train_vae ${item}
      params: [seed, device, figure1]
      deps:
        - stages/train_vae.py
        - stages/__init__.py
        - src/gapless/__init__.py
        - src/gapless/base
        - src/gapless/data
        - src/gapless/methods/__init__.py
        - src/gapless/pipeline/common
        - src/gapless/nets
        - src/gapless/methods/dynamics
        - data/prepared/${item}
      outs: ["data/results/${item}/latent.npz"]

  evaluate:
    cmd: ${python} -m stages.evaluate
    params: [missing_rate, images, tables, incomplete, external, dynamics.start, judge]
    deps:
      - stages/evaluate.py
      - stages/__init__.py
      - src/gapless/__init__.py
      - src/gapless/base
      - src/gapless/data
      - src/gapless/methods/__init__.py
      - src/gapless/pipeline/common
      - src/gapless/model.py
      - src/gapless/methods/shared
      - src/gapless/nets
      - src/gapless/classifiers
      - src/gapless/scores
      - src/gapless/pipeline/classify.py
      - src/gapless/pipeline/evaluate.py
      - data/prepared
      - data/benchmark
      - data/results
    outs: [data/scores.json]
    metrics:
      - metrics/table1.json: {cache: false}
      - metrics/imputation.json: {cache: false}
      - metrics/accuracy.json: {cache: false}
  report:
    cmd: ${python} -m stages.report
    params: [{params.yaml: }]
    deps:
      - stages/report.py
      - stages/__init__.py
      - src/gapless/__init__.py
      - src/gapless/base
      - src/gapless/data
      - src/gapless/methods/__init__.py
      - src/gapless/pipeline/common
      - src/gapless/model.py
      - src/gapless/methods/shared
      - src/gapless/missingness
      - src/gapless/scores
      - src/gapless/report
      - src/gapless/pipeline/square.py
      - src/gapless/pipeline/report.py
      - data/scores.json
      - data/results
    outs:
      - metrics/report.md: {cache: false}
      - metrics/report.html: {cache: false}
      - metrics/intervals.json: {cache: false}
      - metrics/curves.csv: {cache: false}
      - metrics/figures: {cache: false}

plots:
  - metrics/curves.csv: {template: stages/curves.vega.json, x: epoch, y: loss, title: Learning curves}
