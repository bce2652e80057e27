description: The default for H&E, with the embedding of DINOv2-small beside it. It needs the `encoder` extra.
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
  kind: logistic
  C: [0.02]
fitting:
  balance_classes: true
