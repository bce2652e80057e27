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
  kind: logistic
  C: [0.02]
fitting:
  balance_classes: true
