# What the two papers did and report. Accuracies are theirs, in percent. A row's `task`, `split`
# and `model` are laid over the project's own settings, and over the `paper` preset.
protocols:
  dpss: {title: DPSSMobileViTv2, split: {test_share: 0.2, balance: weights}}
  lfpf: {title: LFPF-MFN, split: {test_share: 0.3, balance: weights}}

papers:
  - {family: dpss, name: all chips, data: opensarship-3, accuracy: 97.50}
  - {family: dpss, name: all chips, data: opensarship-6, accuracy: 93.28}
  - family: dpss
    name: at most 1,700 a class
    data: opensarship-6
    accuracy: 90.27
    task: {max_class_chips: 1700}
    chips: {bulk_carrier: 1700, cargo: 1700, container_ship: 1700, fishing: 956,
      general_cargo: 798, tanker: 1157}
  - {family: dpss, name: all chips, data: fusar-7, accuracy: 89.19}
  - family: dpss
    name: at most 700 a class
    data: fusar-7
    accuracy: 94.92
    task: {max_class_chips: 700}
    chips: {bulk_carrier: 273, container_ship: 65, fishing: 700, general_cargo: 41, other: 700,
      other_cargo: 41, tanker: 148}
  - family: lfpf
    name: all chips
    data: opensarship-3
    accuracy: 89.03
    chips: {bulk_carrier: 665, container_ship: 850, tanker: 1203}
  - family: lfpf
    name: all chips
    data: opensarship-6
    accuracy: 71.43
    chips: {bulk_carrier: 665, cargo: 1433, container_ship: 850, fishing: 96, general_cargo: 241,
      tanker: 1203}

# Without `data`, a row runs on the study's task, and its figure is for opensarship-6.
# `small` stands in for a backbone in a project whose own networks are shrunk.
ablations:
  - {family: dpss, name: "as published: two branches, concatenated, focal loss, all chips", accuracy: 93.28}
  - {family: dpss, name: "one branch: co-pol (VV)", accuracy: 64.17, network: {branches: co_pol}}
  - {family: dpss, name: "one branch: cross-pol (VH)", accuracy: 62.19, network: {branches: cross_pol}}
  - {family: dpss, name: "one branch: mixed", accuracy: 66.46, network: {branches: mixed}}
  - {family: dpss, name: "one branch: stacked", accuracy: 88.74, network: {branches: stacked}}
  - {family: dpss, name: "one branch: HH", data: fusar-7, accuracy: 95.09, task: {polarisations: [HH]}}
  - {family: dpss, name: "fusion: sum", accuracy: 92.33, network: {fusion: sum}}
  - {family: dpss, name: "fusion: mean", accuracy: 92.59, network: {fusion: mean}}
  - {family: dpss, name: "fusion: 1x1 convolution", accuracy: 92.93, network: {fusion: convolution}}
  - {family: dpss, name: "loss: cross-entropy", model: {loss: cross_entropy}}
  - {family: dpss, name: "at most 1,700 a class", accuracy: 90.27, task: {max_class_chips: 1700}}
  - family: dpss
    name: "backbone: ViT, mixed"
    accuracy: 49.97
    network: {branches: mixed, backbone: vit_base_patch16_224, input_px: 224, backbone_args: {}}
    small: {backbone: vit_tiny_patch16_224, input_px: 48,
      backbone_args: {img_size: 48, patch_size: 8, depth: 4, embed_dim: 96}}
  - family: dpss
    name: "backbone: ResNet, mixed"
    accuracy: 57.35
    network: {branches: mixed, backbone: resnet18, backbone_args: {}}
    small: {backbone_args: {channels: [16, 32, 64, 128]}}
  - family: dpss
    name: "backbone: MobileNet, mixed"
    accuracy: 61.90
    network: {branches: mixed, backbone: mobilenetv3_small_100, backbone_args: {}}
  - family: dpss
    name: "backbone: EfficientNet, mixed"
    accuracy: 63.39
    network: {branches: mixed, backbone: efficientnet_b0, backbone_args: {}}
  - {family: lfpf, name: "as published: BERT, cross-attention", accuracy: 71.43}
  - {family: lfpf, name: 10% of AIS sizes wrong, accuracy: 70.47, model: {wrong_size: 0.1}}
  - {family: lfpf, name: 20% of AIS sizes wrong, accuracy: 68.91, model: {wrong_size: 0.2}}
  - {family: lfpf, name: an MLP for BERT, accuracy: 69.73, network: {sizes: mlp}}
  - {family: lfpf, name: "fusion: sum", accuracy: 68.99, network: {fusion: sum}}
  - {family: lfpf, name: "fusion: concatenation", accuracy: 69.73, network: {fusion: concatenation}}
  - {family: lfpf, name: "fusion: self-attention", accuracy: 69.21, network: {fusion: self_attention}}
  - {family: lfpf, name: "no text: plain VV", accuracy: 55.22, network: {sizes: none, front_ends: co_pol}}
  - {family: lfpf, name: "no text: plain VH", accuracy: 56.40, network: {sizes: none, front_ends: cross_pol}}
  - {family: lfpf, name: "no text: Pauli alone", accuracy: 64.77, network: {sizes: none, front_ends: pauli}}
  - {family: lfpf, name: "no text: texture alone", accuracy: 65.36, network: {sizes: none, front_ends: texture}}
  - {family: lfpf, name: "no text: both front ends", accuracy: 67.73, network: {sizes: none}}
  - family: lfpf
    name: "no text: frozen front ends"
    accuracy: 65.06
    network: {sizes: none}
    model: {front_end_learning_rate_factor: 0}
  - {family: lfpf, name: "no text: Pauli bound 1", accuracy: 66.32, network: {sizes: none, pauli_bound: 1}}

open-set: {family: lfpf, data: opensarship-6, auroc: 0.652}
