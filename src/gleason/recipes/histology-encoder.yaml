description: As `histology`, with the embedding of DINOv2-small in place of `glands`. It needs the `encoder` extra.
modality: histology
input:
  mpp: 1.0
  tile_px: 256
features:
  scattering:
  nuclei:
  lumina:
  encoder:
    model: facebook/dinov2-small
learner:
  kind: blend
  group: encoder
  share: [0.5]
  on_group:
    kind: logistic
    C: [0.003]
  on_rest:
    kind: additive-logistic
    C: [0.006]
fitting:
  inner_folds: 5
  weigh: root
  balance_sites: true
  balance_classes: true
  calibration: temperature
  smooth_doubt: true
