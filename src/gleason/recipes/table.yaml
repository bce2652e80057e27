description: >
  Columns of a table, such as age and PSA, a PyRadiomics CSV or embeddings, under a ridge-penalised logistic regression
  on their normal scores.
modality: table
learner:
  kind: rank-logistic
  C: [0.003, 0.01, 0.03, 0.1, 0.3, 1, 10]
fitting:
  inner_folds: 5
validation:
  folds: 5
