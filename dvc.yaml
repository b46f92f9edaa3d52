# The pipeline. `sarship run`, `dvc repro` and the Airflow DAG all run this graph.
# sarship template 2. sarship keeps this file up to date unless you edit it.
stages:
  # Writes a file for each other stage: the version of its algorithm, and a hash of the part of
  # data/ that it reads. It always runs, so that DVC notices a newly installed sarship.
  inventory:
    cmd: sarship stage inventory
    always_changed: true
    deps:
      - data
    outs:
      - outputs/inventory

  ais:
    cmd: sarship stage ais
    deps:
      - outputs/inventory/ais.json
    outs:
      # Not cached, here and for the scans, since DVC would copy every file in every run.
      - outputs/ais:
          cache: false

  detect:
    cmd: sarship stage detect
    deps:
      - outputs/inventory/detect.json
    params:
      - scan
    outs:
      - outputs/scenes

  associate:
    cmd: sarship stage associate
    deps:
      - outputs/inventory/associate.json
      - outputs/ais
      - outputs/scenes
    outs:
      - outputs/detections.parquet

  ingest:
    cmd: sarship stage ingest
    deps:
      - outputs/inventory/ingest.json
      - outputs/scenes
      - outputs/detections.parquet
    outs:
      # Kept between runs, since DVC would copy every shard anew.
      - outputs/store:
          persist: true

  validate:
    cmd: sarship stage validate
    deps:
      - outputs/inventory/validate.json
      - outputs/store
    params:
      - quality
    outs:
      - outputs/quality
      - reports/data-docs

  match:
    cmd: sarship stage match
    deps:
      - outputs/inventory/match.json
      - outputs/store
      - outputs/quality
    params:
      - tasks
      - quality
    outs:
      - outputs/matched

  split:
    matrix:
      task: ${tasks}
    cmd: sarship stage split ${item.task}
    deps:
      - outputs/inventory/split.json
      - outputs/matched/${item.task}.parquet
      - splits
    params:
      - split
    outs:
      - outputs/splits/${item.task}

  # Drift is measured against the champion's data, which DVC cannot see.
  report:
    cmd: sarship stage report
    always_changed: true
    deps:
      - outputs/inventory/report.json
      - outputs/quality
      - outputs/matched
      - outputs/splits
      - outputs/ais
      - outputs/scenes

  train:
    matrix:
      task: ${tasks}
      model: ${models}
    cmd: sarship stage train ${item.task} ${item.model}
    deps:
      - outputs/inventory/train-${item.model}.json
      - outputs/splits/${item.task}
      - outputs/store
    params:
      - tasks.${item.task}
      - models.${item.model}
      - compute.precision
    outs:
      - outputs/models/${item.task}/${item.model}

  evaluate:
    matrix:
      task: ${tasks}
    cmd: sarship stage evaluate ${item.task}
    deps:
      - outputs/inventory/evaluate.json
      - outputs/models/${item.task}
      - outputs/splits/${item.task}
      - outputs/store
    params:
      - models
    outs:
      - outputs/evaluation/${item.task}/predictions.parquet
      - outputs/evaluation/${item.task}/metrics.json
    # Validation only, here and in the plots, since experiments are ranked by these.
    metrics:
      - outputs/evaluation/${item.task}/validation.json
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
    cmd: sarship stage promote
    always_changed: true
    deps:
      - outputs/inventory/promote.json
      - outputs/evaluation
      - outputs/models
      - outputs/splits
      - outputs/store
    outs:
      - outputs/champions.json:
          cache: false

  scan:
    cmd: sarship stage scan
    deps:
      - outputs/inventory/scan.json
      - outputs/champions.json
      - outputs/ais
      - outputs/detections.parquet
      - outputs/scenes
    outs:
      - reports/scenes:
          cache: false
