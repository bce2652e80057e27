"""The learners and selectors that a recipe can name."""

LEARNERS = {
    "logistic": "gleason.learn.learners.logistic:Logistic",
    "rank-logistic": "gleason.learn.learners.rank_logistic:RankLogistic",
    "adaptive-ridge": "gleason.learn.learners.adaptive_ridge:AdaptiveRidge",
    "known-first": "gleason.learn.learners.known_first:KnownFirst",
    "additive-logistic": "gleason.learn.learners.additive:AdditiveLogistic",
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
    "blend": "gleason.learn.learners.blend:Blend",
}

SELECTORS = {
    "rank-tests": "gleason.learn.selection.rank_tests:RankTests",
    "uncorrelated": "gleason.learn.selection.uncorrelated:Uncorrelated",
    "stable": "gleason.learn.selection.stability:Stable",
}
