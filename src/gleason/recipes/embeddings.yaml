description: The default for slides whose tiles Trident, CLAM or another program has embedded.
modality: embeddings
slide_learner:
  kind: pooled
learner:  # serves where annotations label the tiles of every slide with cancer
  kind: logistic
  C: [0.0003, 0.003, 0.03]
fitting:
  weigh: root
  balance_classes: true
  calibration: temperature
