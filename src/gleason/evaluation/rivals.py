"""What a recipe is compared with, unasked."""

from dataclasses import replace

from gleason.features.table import FeatureTable
from gleason.model.dataset import Dataset
from gleason.model.fusion import one_source


def with_rivals(datasets: list[Dataset], tests: list[FeatureTable]) -> tuple[list[Dataset], list[FeatureTable]]:
    """A lone recipe's rival learners, as further recipes. Fused cohorts, too, are compared with each alone."""
    (dataset, *others), rivals = datasets, []
    if len(dataset.sources) > 1:
        able = [s for s in dataset.sources if one_source(dataset.table, s).usable.rows["label"].nunique() > 1]
        able = [s for s in able if all(len(one_source(test, s).usable.rows) for test in tests)]
        for source in able:
            alone = source.with_recipe(name=f"{source.name} alone")
            rivals.append(replace(dataset, table=one_source(dataset.table, source), sources=(alone,)))
        return datasets + rivals, tests + [one_source(test, source) for test in tests for source in able]
    if not others and dataset.estimator is None:
        for name, learner in dataset.recipe.rivals.items():
            rivals.append(replace(dataset, sources=(dataset.sources[0].with_recipe(name=name, learner=learner),)))
    return datasets + rivals, tests + tests * len(rivals)
