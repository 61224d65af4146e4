# One stage, because DVC's cost per stage would outweigh the study's work.
stages:
  study:
    wdir: ..
    cmd: python -m sweep.study
    params: [{sweep/params.yaml: [missing_rate, mechanism, seed, study]}]
    deps: [sweep/study.py, src/gapless]
    metrics: [{sweep/study.json: {cache: false}}]
