# DVC does not follow imports, so a stage lists the source that it loads; a test keeps the lists true.
# What nearly all of them load is listed once, by digest-core.
# Image sets and tables have a stage group each, and neither lists the other's code.
vars:
  - python: python
  - source:  # short names for what many stages list
      every_stage: [&core data/digests/core]
      one_kind: [&image-codec src/gapless/schema/images, &table-codec src/gapless/schema/tables,
        &places src/gapless/schema/places.py, &series src/gapless/methods/temporal]
      models: [&image-model src/gapless/engine/images.py, &table-model src/gapless/engine/tables,
        &support src/gapless/stats/predictability.py, &overlap src/gapless/stats/overlap.py,
        &validation src/gapless/stats/validation.py, &hashing src/gapless/stats/hashing.py, &tobit src/gapless/stats/tobit.py,
        &table-files src/gapless/io/tables, &scratch src/gapless/io/scratch.py]
      networks: [&nets src/gapless/nets, &network src/gapless/methods/network.py, &classifiers src/gapless/predictors,
        &dynamics src/gapless/methods/dynamics, &masked src/gapless/methods/images/masked.py]
      baselines: [&knn src/gapless/methods/baselines/knn.py, &mice src/gapless/methods/baselines/mice.py,
        &linear src/gapless/stats/linear, &mean src/gapless/methods/baselines/mean.py]
      gaps: [&hiding src/gapless/missingness/__init__.py, &holes src/gapless/missingness/images.py]
      steps: [&hide src/gapless/evaluation/experiments/incomplete/hide.py, &fill src/gapless/evaluation/experiments/incomplete/fill.py,
        &classify src/gapless/evaluation/experiments/incomplete/classify.py, &predictions src/gapless/project/predictions.py,
        &train src/gapless/evaluation/experiments/square/train.py, &impute src/gapless/evaluation/experiments/square/fill.py]

stages:
  digest-core:
    cmd: ${python} -m stages.digest core
    deps: [stages/digest.py, stages/__init__.py, src/gapless/__init__.py, src/gapless/base,
      src/gapless/engine/__init__.py, src/gapless/engine/assembly.py, src/gapless/engine/model.py,
      src/gapless/engine/saving.py,
      src/gapless/project/params.py, src/gapless/project/folders.py, src/gapless/project/cores.py,
      src/gapless/methods/__init__.py, src/gapless/methods/base.py, src/gapless/schema/layout.py,
      src/gapless/schema/domain.py, src/gapless/schema/formulas, src/gapless/schema/flags.py,
      src/gapless/schema/texts.py, src/gapless/schema/codecs.py, src/gapless/io/saved, src/gapless/io/output.py,
      src/gapless/io/swap.py]
    outs: [*core]

  prepare-data:
    foreach: ${images}
    do: &prepare
      cmd: ${python} -m stages.prepare_data ${key}
      params: [seed, scale, score_on, "images.${key}"]
      deps: [stages/prepare_data.py, *core, src/gapless/evaluation/experiments/datasets.py, src/gapless/evaluation/experiments/image_sets.py,
        src/gapless/evaluation/experiments/vision.py, src/gapless/io/images, "${item.path}"]
      outs: ["data/prepared/${key}"]
  prepare-data-table:
    foreach: ${tables}
    do:
      <<: *prepare
      params: [seed, scale, score_on, splits, "tables.${key}"]
      deps: [stages/prepare_data.py, *core, *table-codec, *places, src/gapless/evaluation/experiments/datasets.py,
        src/gapless/evaluation/experiments/table_sets.py, src/gapless/evaluation/experiments/table_splits.py, src/gapless/io/tables,
        schemas, "${item.path}"]

  inject-missingness:
    foreach: ${images}
    do: &inject
      cmd: ${python} -m stages.inject_missingness ${key}
      params: [seed, missing_rate, incomplete.images.mechanism]
      deps: [stages/inject_missingness.py, *core, *hide, *hiding, *holes, src/gapless/evaluation/experiments/square/hide.py,
        "data/prepared/${key}"]
      outs: ["data/benchmark/${key}"]
  inject-missingness-table:
    foreach: ${tables}
    do:
      <<: *inject
      params: [seed, missing_rate, incomplete.tables.mechanism, "tables.${key}"]
      deps: [stages/inject_missingness.py, *core, *table-codec, *places, *hide, *hiding,
        src/gapless/missingness/tables.py, "data/prepared/${key}"]

  # The square hole. The training file is the same at any rate, so a new rate retrains none of these networks.
  train-dae:
    foreach: ${images}
    do: &train-dae
      vars: [{method: dae}]
      cmd: ${python} -m stages.train ${key} ${method}
      params: [seed, device, "${method}"]
      deps: [stages/train.py, *core, *image-codec, *image-model, *train, *nets, *network, *dynamics,
        "data/benchmark/${key}/square/split-0/train.npy"]
      outs: ["data/models/${key}/${method}.npz"]
  train-wae: {foreach: "${images}", do: {<<: *train-dae, vars: [{method: wae}]}}
  train-ce:
    foreach: ${images}
    do: &train-ce
      <<: *train-dae
      vars: [{method: ce}]
      deps: [stages/train.py, *core, *image-codec, *image-model, *train, *nets, *network, *hiding, *holes, *masked,
        "src/gapless/methods/images/${method}.py", "data/benchmark/${key}/square/split-0/train.npy"]
  train-unet: {foreach: "${images}", do: {<<: *train-ce, vars: [{method: unet}]}}

  impute: &impute-network
    matrix: {dataset: "${images}", method: [dae, wae]}
    cmd: ${python} -m stages.impute ${item.dataset} ${item.method}
    params: [device, dynamics]
    deps: [stages/impute.py, *core, *image-codec, *image-model, *impute, *nets, *network, *dynamics, *knn,
      "data/models/${item.dataset}/${item.method}.npz", "data/benchmark/${item.dataset}/square"]
    outs: ["data/results/${item.dataset}/square/${item.method}"]
  impute-masked:
    <<: *impute-network
    matrix: {dataset: "${images}", method: [ce, unet]}
    cmd: ${python} -m stages.impute_masked ${item.dataset} ${item.method}
    params: [device, draws, missing_rate]
    deps: [stages/impute_masked.py, *core, *image-codec, *image-model, *impute, *nets, *network, *hiding, *holes, *masked,
      src/gapless/evaluation/experiments/square/adapt.py, "src/gapless/methods/images/${item.method}.py",
      "data/models/${item.dataset}/${item.method}.npz", "data/benchmark/${item.dataset}/square"]
  impute-baselines:
    foreach: ${images}
    do:
      cmd: ${python} -m stages.impute ${key} knn mice mean
      params: [seed, knn, mice, draws]
      deps: [stages/impute.py, *core, *image-codec, *image-model, *impute, *knn, *mice, *linear, *mean, "data/benchmark/${key}/square"]
      outs: ["data/results/${key}/square/knn", "data/results/${key}/square/mice", "data/results/${key}/square/mean"]

  # Incomplete training data.
  fill-baselines:
    foreach: ${images}
    do: &fill-baselines
      cmd: ${python} -m stages.fit_and_fill ${key} knn mice mean
      params: [seed, knn, mice]
      deps: [stages/fit_and_fill.py, *core, *image-codec, *image-model, *fill, *knn, *mice, *linear, *mean,
        "data/benchmark/${key}/incomplete"]
      outs: ["data/results/${key}/incomplete/knn", "data/results/${key}/incomplete/mice",
        "data/results/${key}/incomplete/mean"]
  fill-baselines-table:
    foreach: ${tables}
    do:
      <<: *fill-baselines
      deps: [stages/fit_and_fill.py, *core, *table-codec, *places, *fill, *knn, *mice, *linear, *mean, *series, *table-model, *support, *overlap, *validation, *hashing, *tobit, *table-files, *scratch,
        "data/benchmark/${key}/incomplete"]
  # Through these two, a method in a matrix depends on something that the others there do not.
  digest-dynamics:
    cmd: ${python} -m stages.digest dynamics
    params: [dynamics]
    deps: [*core]
    outs: [data/digests/dynamics]
  digest-auto-table:
    cmd: ${python} -m stages.digest source
    deps: [*core, src/gapless/methods/table_auto.py, src/gapless/methods/ensemble, src/gapless/methods/chained,
      src/gapless/stats]
    outs: [data/digests/source]
  fill: &fill-images
    matrix: {dataset: "${images}", method: "${incomplete.images.methods}"}
    cmd: ${python} -m stages.fit_and_fill ${item.dataset} ${item.method}
    params: [seed, device, incomplete.images.effort, "${item.method}"]
    deps: [stages/fit_and_fill.py, *core, *image-codec, *image-model, *fill, *nets, *network, *dynamics, *knn, *hiding, *holes,
      src/gapless/methods/images, src/gapless/stats/gains.py, src/gapless/methods/auto.py, src/gapless/methods/auto_settings.py,
      "data/digests/dynamics/${item.method}", "data/benchmark/${item.dataset}/incomplete"]
    outs: ["data/results/${item.dataset}/incomplete/${item.method}"]
  fill-table:
    <<: *fill-images
    matrix: {dataset: "${tables}", method: "${incomplete.tables.methods}"}
    params: [seed, device, loss, incomplete.tables.effort, "${item.method}"]
    deps: [stages/fit_and_fill.py, *core, *table-codec, *places, *fill, *nets, *network, *dynamics, *knn, *mean,
      *series, *table-model, *support, *overlap, *validation, *hashing, *tobit, *table-files, *scratch, *linear, src/gapless/stats/gains.py, src/gapless/methods/auto.py, src/gapless/methods/auto_settings.py,
      src/gapless/methods/baselines/miceforest.py, src/gapless/methods/baselines/mice.py, src/gapless/methods/wide_draws.py,
      "data/digests/source/${item.method}", "data/digests/dynamics/${item.method}",
      "data/benchmark/${item.dataset}/incomplete"]
  import-fill:
    foreach: ${external}
    do:
      cmd: ${python} -m stages.import_fill ${key}
      params: [seed, device, loss, draws, "external.${key}"]
      deps: [stages/import_fill.py, *core, *image-model, *fill, *series, *table-model, *support, *overlap, *validation, *hashing, *tobit, *table-files, *scratch, src/gapless/schema,
        *impute, *nets, src/gapless/methods/foreign, src/gapless/project/external.py, data/benchmark, "${item.path}"]
      outs: ["data/results/external-fills/${key}"]

  train-annmind:
    foreach: ${images}
    do: &train-annmind
      cmd: ${python} -m stages.train_annmind ${key}
      params: [seed, device, classifier]
      deps: [stages/train_annmind.py, *core, *image-codec, *classify, *predictions, *nets, *classifiers,
        "data/prepared/${key}", "data/benchmark/${key}/incomplete"]
      outs: ["data/results/${key}/annmind.npz"]
  train-annmind-table:
    foreach: ${tables}
    do:
      <<: *train-annmind
      deps: [stages/train_annmind.py, *core, *table-codec, *places, *classify, *predictions, *nets, *classifiers,
        "data/prepared/${key}", "data/benchmark/${key}/incomplete"]
  train-classifiers:
    foreach: ${images}
    do: &train-classifiers
      cmd: ${python} -m stages.train_classifiers ${key}
      params: [seed, device, classifier, incomplete.images.methods]
      deps: [stages/train_classifiers.py, *core, *image-codec, *classify, *predictions, *nets, *classifiers,
        "data/benchmark/${key}/incomplete", "data/results/${key}/incomplete"]
      outs: ["data/results/${key}/classifiers.npz"]
  train-classifiers-table:
    foreach: ${tables}
    do:
      <<: *train-classifiers
      params: [seed, device, classifier, incomplete.tables.methods]
      deps: [stages/train_classifiers.py, *core, *table-codec, *places, *classify, *predictions, *nets, *classifiers,
        "data/benchmark/${key}/incomplete", "data/results/${key}/incomplete"]
  train-on-import:
    foreach: ${external}
    do:
      cmd: ${python} -m stages.train_on_import ${key}
      params: [seed, device, classifier]
      deps: [stages/train_on_import.py, *core, src/gapless/schema, *classify, *predictions, *nets, *classifiers,
        data/benchmark, "data/results/external-fills/${key}"]
      outs: ["data/results/external-predictions/${key}"]

  train-judge:
    foreach: ${images}
    do:
      cmd: ${python} -m stages.train_judge ${key}
      params: [seed, device, judge]
      deps: [stages/train_judge.py, *core, *image-codec, *nets, *classifiers, src/gapless/evaluation/experiments/square/judge.py,
        "data/prepared/${key}"]
      outs: ["data/results/${key}/judge.npz"]
  train-vae:
    foreach: ${figure1.datasets}
    do:
      cmd: ${python} -m stages.train_vae ${item}
      params: [seed, device, figure1]
      deps: [stages/train_vae.py, *core, *image-codec, *nets, *dynamics, "data/prepared/${item}"]
      outs: ["data/results/${item}/latent.npz"]

  evaluate:
    cmd: ${python} -m stages.evaluate
    params: [missing_rate, images, tables, incomplete, external, dynamics.start, judge]
    deps: [stages/evaluate.py, *core, *predictions, *nets, *classifiers, src/gapless/schema, src/gapless/evaluation/experiments,
      src/gapless/evaluation/scores, src/gapless/project/results.py, data/prepared, data/benchmark, data/results]
    outs: [data/scores.json]
    metrics:
      - metrics/table1.json: {cache: false}
      - metrics/imputation.json: {cache: false}
      - metrics/accuracy.json: {cache: false}
  report:
    cmd: ${python} -m stages.report
    params: [{params.yaml: }]
    deps: [stages/report.py, *core, *impute, *hiding, *holes, src/gapless/evaluation/scores, src/gapless/report,
      src/gapless/project/publish.py, data/scores.json, data/results]
    outs:
      - metrics/report.md: {cache: false}
      - metrics/report.html: {cache: false}
      - metrics/intervals.json: {cache: false}
      - metrics/curves.csv: {cache: false}
      - metrics/scores.csv: {cache: false}
      - metrics/figures: {cache: false}

plots:
  - metrics/scores.csv: {template: stages/scores.vega.json, x: score, y: method, title: Scores}
  - metrics/figures
  - metrics/curves.csv: {template: stages/curves.vega.json, x: epoch, y: loss, title: Learning curves}
