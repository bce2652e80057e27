"""The learners and selectors that a recipe can name."""

LEARNERS = {
    "logistic": "gleason.learn.logistic:Logistic",
    "rank-logistic": "gleason.learn.rank_logistic:RankLogistic",
    "additive-logistic": "gleason.learn.additive:AdditiveLogistic",
    "mkl": "gleason.learn.mkl:MKL",
    "average-kernel": "gleason.learn.mkl:AverageKernel",
    "product-kernel": "gleason.learn.mkl:ProductKernel",
    "polynomial-kernel": "gleason.learn.mkl:PolynomialKernel",
    "gaussian-kernel": "gleason.learn.mkl:GaussianKernel",
    "svm": "gleason.learn.svm:SVM",
    "gaussian-process": "gleason.learn.gaussian_process:GaussianProcess",
    "forest": "gleason.learn.forest:Forest",
    "c45": "gleason.learn.c45:C45",
    "annealed-knn": "gleason.learn.neighbours:AnnealedNeighbours",
    "blend": "gleason.learn.blend:Blend",
}

SELECTORS = {
    "rank-tests": "gleason.learn.rank_tests:RankTests",
    "uncorrelated": "gleason.learn.uncorrelated:Uncorrelated",
    "stable": "gleason.learn.stability:Stable",
}
