description: >
  The default for MRI. Low ADC, contrast with the surroundings, size and zone, with texture as far as it is seen to help.
modality: mri
input:
  rows: lesion  # or slice
features:
  image:  # repeated for each sequence
    harmonise: true
    zeros_missing: true
    markers: true
    params:
      setting:
        resampledPixelSpacing: [0.5, 0.5, 0]
        force2D: true  # slices are too far apart for texture to run between them
        binWidth: 25
zone: true  # a cohort's `zone` column is a feature
learner:
  kind: known-first
fitting:
  inner_folds: 5
  calibration: logistic
  decision: balanced
  doubt_from: 2
validation:
  folds: 5
