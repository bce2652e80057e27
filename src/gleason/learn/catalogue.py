"""The learners and selectors that a recipe can name."""

# Opening a model imports these in order until it has found its learner, so the default ones stand first.
LEARNERS = {
    "logistic": "gleason.learn.learners.logistic:Logistic",
    "additive-logistic": "gleason.learn.learners.additive:AdditiveLogistic",
    "blend": "gleason.learn.learners.blend:Blend",
    "rank-logistic": "gleason.learn.learners.rank_logistic:RankLogistic",
    "adaptive-ridge": "gleason.learn.learners.adaptive_ridge:AdaptiveRidge",
    "known-first": "gleason.learn.learners.known_first:KnownFirst",
    "mkl": "gleason.learn.learners.mkl:MKL",
    "average-kernel": "gleason.learn.learners.mkl:AverageKernel",
    "product-kernel": "gleason.learn.learners.mkl:ProductKernel",
    "polynomial-kernel": "gleason.learn.learners.mkl:PolynomialKernel",
    "gaussian-kernel": "gleason.learn.learners.mkl:GaussianKernel",
    "svm": "gleason.learn.learners.svm:SVM",
    "gaussian-process": "gleason.learn.learners.gaussian_process:GaussianProcess",
    "forest": "gleason.learn.learners.forest:Forest",
    "c45": "gleason.learn.learners.c45:C45",
    "annealed-knn": "gleason.learn.learners.neighbours:AnnealedNeighbours",
}

SELECTORS = {
    "rank-tests": "gleason.learn.selection.rank_tests:RankTests",
    "uncorrelated": "gleason.learn.selection.uncorrelated:Uncorrelated",
    "stable": "gleason.learn.selection.stability:Stable",
}
