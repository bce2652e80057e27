description: The default for H&E. Tissue architecture in micrometres, blended with a small network's view of the glands.
modality: histology
input:
  mpp: 1.0
  tile_px: 256
features:
  scattering:
  nuclei:
  lumina:
  glands:
learner:
  kind: blend
  group: glands
  optional: true
  share: [0.5]
  on_group:
    kind: logistic
    C: [0.006]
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
