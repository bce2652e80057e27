"""The learners and selectors that a recipe can name."""

LEARNERS = {
    "logistic": "gleason.learn.logistic:Logistic",
}

SELECTORS: dict[str, str] = {}
