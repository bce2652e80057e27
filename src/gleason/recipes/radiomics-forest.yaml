description: >
  The radiomics paper, as published: 18 radiomic features, those that pass two rank tests, and a calibrated forest.
modality: mri
input:
  rows: lesion  # or slice
features:
  image:  # repeated for each sequence
    params:
      setting:
        binWidth: 25  # the paper states no settings, so these are PyRadiomics' defaults
      featureClass:
        firstorder: [Mean]
        glrlm: [RunVariance]
        glszm: []
selection:
  - kind: rank-tests
    level: 0.05
learner:
  kind: forest
  trees: 25
rivals:
  C4.5: {kind: c45}
  SVM: {kind: svm}
  Gaussian process: {kind: gaussian-process}
fitting:
  doubt: false  # the paper has its sigmoids alone
validation:
  folds: 10
