# What each preset changes in params.yaml, which is itself the `standard` preset.
standard: {}

quick:
  models:
    sarnet:
      network:
        width: 16
    dpss:
      network:
        backbone: mobilevitv2_050
        pretrained: false
        input_px: 32
      window_m: 320
      values: amplitude
      epochs: 24
      warmup_epochs: 2
      batch_size: 32
      learning_rate: 3.0e-3
      head_learning_rate_factor: 1
      weight_decay: 0.05
      checkpoint: last
    lfpf:
      network:
        backbone: swin_tiny_patch4_window7_224
        backbone_args:
          {embed_dim: 24, depths: [1, 1, 1], num_heads: [1, 2, 3], window_size: 4, drop_path_rate: 0}
        pretrained: false
        input_px: 32
        text_encoder: google/bert_uncased_L-2_H-128_A-2
      window_m: 320
      epochs: 30
      warmup_epochs: 2
      batch_size: 16
      learning_rate: 1.0e-3
      weight_decay: 0.05
      checkpoint: last

# Laid over `quick` for the simulated sample.
sample:
  models:
    sarnet:
      epochs: 16
    dpss:
      epochs: 16
    lfpf:
      epochs: 24

paper:
  split:
    by: chip
    validation_share: 0.05
  models:
    dpss:
      framing: resize
      values: amplitude
      augment: paper
      hide_size: 0
      hide_polarisation: 0
      checkpoint: last
    lfpf:
      framing: crop_or_resize
      values: amplitude
      augment: none
      standardise_text: false
      hide_size: 0
      hide_polarisation: 0
      warmup_epochs: 0
      schedule: constant
      balanced: false
      checkpoint: last
      by_task:
        opensarship-3: {weight_decay: 3.0e-3}
