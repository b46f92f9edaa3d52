# The project's only configuration. Every key is described in sarship's docs/params.md.
format: 1

# What to classify. While this is empty, `sarship run` writes in the tasks that data/ supports.
tasks: {}

# Where `sarship fetch` and the intake DAG get scenes and AIS. With no area, they get nothing.
fetch:
  area: null # a box, a GeoJSON file, or an example's name
  catalogue: planetary-computer
  ais: auto # noaa in US waters, dma in Danish waters; or a URL pattern

scan:
  detector: learned # learned, cfar, or a file of your own
  threshold_sd: 6.5 # lower finds fainter boats, and more false alarms
  shore_buffer_m: 0 # 500 leaves out harbours and the shore

quality:
  max_bad_share: 0.2 # more bad records than this stop the run before training

split:
  by: ship
  test_share: 0.2
  validation_share: 0.15
  seed: 0
  balance: weights # weights, sampler, cap or none
  cap: 1700 # chips a class, with `balance: cap`
  min_train_ships: 5 # a smaller class is left out
  min_test_ships: 5 # a smaller class is scored, and named as too small to judge

# Each model is trained on each task that it suits. The first is the challenger, unless a later
# one is clearly better on validation.
models:
  sarnet:
    network:
      family: sarnet
      width: 24
    epochs: 40
    warmup_epochs: 4
    batch_size: 32
    learning_rate: 4.0e-3
    weight_decay: 0.05
    checkpoint: last
  dpss:
    network:
      family: dpss
      backbone: mobilevitv2_100
      pretrained: true
      input_px: 256
    epochs: 100
    warmup_epochs: 5
    batch_size: 8
    learning_rate: 1.0e-4
    head_learning_rate_factor: 5
    weight_decay: 1.0e-4
    loss: focal
  lfpf:
    network:
      family: lfpf
      backbone: swin_base_patch4_window7_224
      pretrained: true
      input_px: 224
      text_encoder: google-bert/bert-base-uncased
    epochs: 20
    warmup_epochs: 1
    batch_size: 16
    learning_rate: 1.0e-4
    front_end_learning_rate_factor: 10
    weight_decay: 3.0e-4
    loss: cross_entropy

compute:
  device: auto # auto, cpu or cuda
  precision: auto # auto, fp32 or bf16
  cuda_graph: true

gate:
  mode: auto # `review` holds a passing challenger for `sarship registry approve`
  alpha: 0.025 # how often an equal challenger with another recipe may be promoted
  retrain_tolerance: 0.005 # the macro-F1 that the same recipe on changed data may lose
  newest_scenes: null # judge on this many of the newest test scenes; null for all
  max_latency_ms: 2000
  max_calibration_error: 0.15

nightly:
  min_new_ships: 50 # fewer new ships than this do not call for retraining
  quiet_hours: 72
  keep_days: 30 # then unused outputs and losing models' weights are removed
