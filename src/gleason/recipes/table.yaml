description: >
  Columns of a table, such as age and PSA, a PyRadiomics CSV or embeddings, under a logistic regression on their normal
  scores whose ridge penalty is lighter on the more telling ones.
modality: table
learner:
  kind: adaptive-ridge
fitting:
  inner_folds: 5
  balance_classes: true  # in the learner; calibration restores the cohort's shares
  calibration: logistic
  decision: balanced
  doubt_from: 2
validation:
  folds: 5
