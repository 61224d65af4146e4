# A DVC project of its own, so that the main pipeline's status and diffs leave the study out.
# One stage, because DVC's cost per stage would outweigh the study's work.
stages:
  study:
    cmd: cd .. && python -m sweep.study
    params: [missing_rate, mechanism, seed, study]
    always_changed: true
    metrics: [{study.json: {cache: false}}]
