description: >
  The default for MRI. Shape, intensity and texture of each sequence on a common scale, under a ridge penalty.
modality: mri
input:
  rows: lesion  # or slice
features:
  image:  # repeated for each sequence
    harmonise: true
    params:
      setting:
        resampledPixelSpacing: [0.5, 0.5, 0]
        force2D: true  # slices are too far apart for texture to run between them
        binWidth: 25
selection:
  - kind: uncorrelated
    threshold: 0.9
learner:
  kind: rank-logistic
  C: [0.003, 0.01, 0.03, 0.1, 0.3, 1]
fitting:
  inner_folds: 5
validation:
  folds: 5
