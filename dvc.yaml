# The pipeline. `sarship run`, `dvc repro` and the Airflow DAG all run this graph.
# .code/ links to the installed sarship; `sarship run` and `sarship prepare` refresh it.
stages:
  ais:
    cmd: .code/run stage ais
    deps:
      - data
      - .code/sarship/ais
      - .code/sarship/tables
    outs:
      - outputs/ais

  detect:
    cmd: .code/run stage detect
    deps:
      - data
      - .code/sarship/scenes
      - .code/sarship/sources
    params:
      - scan
    outs:
      - outputs/scenes

  associate:
    cmd: .code/run stage associate
    deps:
      - outputs/ais
      - outputs/scenes
      - .code/sarship/ais
      - .code/sarship/scenes
    outs:
      - outputs/detections.parquet

  ingest:
    cmd: .code/run stage ingest
    deps:
      - data
      - outputs/scenes
      - outputs/detections.parquet
      - .code/sarship/limits.py
      - .code/sarship/sources
      - .code/sarship/store.py
      - .code/sarship/tables
      - .code/sarship_models/chip.py
    outs:
      # Kept between runs, since DVC would copy every shard anew.
      - outputs/store:
          persist: true

  validate:
    cmd: .code/run stage validate
    deps:
      - outputs/store
      - .code/sarship/quality
    params:
      - quality
    outs:
      - outputs/quality
      - reports/data-docs

  match:
    cmd: .code/run stage match
    deps:
      - data
      - outputs/store
      - outputs/quality
      - .code/sarship/dataset
    params:
      - tasks
      - quality
    outs:
      - outputs/matched

  split:
    matrix:
      task: ${tasks}
    cmd: .code/run stage split ${item.task}
    deps:
      - outputs/matched/${item.task}.parquet
      - splits
      - .code/sarship/dataset
    params:
      - split
    outs:
      - outputs/splits/${item.task}

  # Drift is measured against the champion's data, which DVC cannot see.
  report:
    cmd: .code/run stage report
    always_changed: true
    deps:
      - outputs/quality
      - outputs/matched
      - outputs/splits
      - outputs/ais
      - outputs/scenes

  train:
    matrix:
      task: ${tasks}
      model: ${models}
    cmd: .code/run stage train ${item.task} ${item.model}
    deps:
      - outputs/splits/${item.task}
      - outputs/store
      - .code/sarship/training
      - .code/sarship_models
    params:
      - tasks.${item.task}
      - models.${item.model}
      - compute.precision
    outs:
      - outputs/models/${item.task}/${item.model}

  evaluate:
    matrix:
      task: ${tasks}
    cmd: .code/run stage evaluate ${item.task}
    deps:
      - outputs/models/${item.task}
      - outputs/splits/${item.task}
      - outputs/store
      - .code/sarship/evaluation
      - .code/sarship/scores.py
      - .code/sarship/training/sizes.py
      - .code/sarship_models
    params:
      - models
    outs:
      - outputs/evaluation/${item.task}/predictions.parquet
    metrics:
      - outputs/evaluation/${item.task}/metrics.json
    plots:
      - outputs/evaluation/${item.task}/confusion:
          template: confusion
          x: predicted
          y: actual
      - outputs/evaluation/${item.task}/curves:
          x: epoch
          y: validation_macro_f1

  # Registers, judges and promotes. The registry is outside DVC, so this always runs;
  # it changes nothing when there is nothing new.
  promote:
    cmd: .code/run stage promote
    always_changed: true
    deps:
      - outputs/evaluation
      - outputs/models
      - outputs/splits
      - outputs/store
    outs:
      - outputs/champions.json:
          cache: false

  scan:
    cmd: .code/run stage scan
    deps:
      - data
      - outputs/champions.json
      - outputs/detections.parquet
      - outputs/scenes
      - .code/sarship/project/scan.py
      - .code/sarship/reports
    outs:
      - reports/scenes
