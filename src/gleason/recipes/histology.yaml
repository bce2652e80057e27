description: The default for H&E. Tissue architecture in micrometres, measured on separated stains.
modality: histology
input:
  mpp: 1.0
  tile_px: 256
features:
  scattering:
  nuclei:
  lumina:
learner:
  kind: additive-logistic
  C: [0.006]
fitting:
  inner_folds: 5
  weigh: root
  balance_classes: true
  calibration: temperature
