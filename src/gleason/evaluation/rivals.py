"""What a recipe is compared with, unasked."""

from dataclasses import replace

from gleason.features.extractor import Extractor
from gleason.features.recipe import read_recipe
from gleason.features.source import Source
from gleason.features.table import FeatureTable, joined
from gleason.learn.known_effects import LOW_ADC, SIZE
from gleason.model.dataset import Dataset
from gleason.model.fusion import one_source

Rival = tuple[Dataset, list[FeatureTable]]  # with its table to test on, if there is a test cohort


def with_rivals(
    datasets: list[Dataset], tests: list[FeatureTable], extractor: Extractor
) -> tuple[list[Dataset], list[FeatureTable]]:
    """The datasets and their tests, then each fused cohort alone or a lone recipe's rival learners, then MRI's."""
    (dataset, *others), own_tests = datasets, tests[:1]
    rivals: list[Rival] = []
    if len(dataset.sources) > 1:
        for source in dataset.sources:
            alone = replace(dataset, sources=(source.with_recipe(name=f"{source.name} alone"),))
            table, *held = (one_source(each, source) for each in (dataset.table, *own_tests))
            rivals.append((replace(alone, table=table), held))
    elif not others and dataset.estimator is None:
        for name, learner in dataset.recipe.rivals.items():
            changed = dataset.sources[0].with_recipe(name=name, learner=learner)
            rivals.append((replace(dataset, sources=(changed,)), own_tests))
    asked = [(each, tests[at : at + 1]) for at, each in enumerate(datasets) if len(each.sources) == 1]
    if of_mri := next((each for each in (*asked, *rivals) if each[0].recipe.modality == "mri"), None):
        rivals += _simple_models(*of_mri, extractor, "MRI's " * (len(dataset.sources) > 1))
    rivals = [(rival, held) for rival, held in rivals if _can_compete(rival, held)]
    return datasets + [rival for rival, _ in rivals], tests + [table for _, held in rivals for table in held]


def _can_compete(rival: Dataset, tests: list[FeatureTable]) -> bool:
    return rival.usable["label"].nunique() > 1 and all(len(test.usable.rows) for test in tests)


def _simple_models(dataset: Dataset, tests: list[FeatureTable], extractor: Extractor, whose: str) -> list[Rival]:
    """What radiomics must add to. They take the default MRI recipe's learner, whatever the dataset's is."""
    source, default = dataset.sources[0], read_recipe("mri")
    plain = source.with_recipe(selection=(), learner=default.learner, fitting=default.fitting, combat=None)

    def rival(name: str, of: Source, table: FeatureTable, held: list[FeatureTable]) -> Rival:
        return replace(dataset, table=table, sources=(of.with_recipe(name=name),), estimator=None), held

    def only(*extracted: str) -> Source:
        return plain.model_copy(update={"extracted": extracted, "named": {} if extracted else source.named})

    rivals = []
    if (adc := LOW_ADC.column(source.extracted)) is not None:
        rivals.append(rival("ADC alone", only(source.extracted[adc]), dataset.table, tests))
    if (size := SIZE.column(source.extracted)) is not None:
        rivals.append(rival("size alone", only(source.extracted[size]), dataset.table, tests))
    elif source.from_images and all(_has_lesions(each) for each in (dataset.table, *tests)):
        group, settings = next(iter(source.recipe.features.items()))
        volume: dict[str, object] = {key: settings[key] for key in ("sequence", "series") if key in settings}
        volume["params"] = {"featureClass": {"shape": ["VoxelVolume"]}}
        sized = only(f"{group}__original_shape_VoxelVolume").with_recipe(features={group: volume})
        table, *held = (joined(extractor.to_grade(each.usable, sized)) for each in (dataset.table, *tests))
        rivals.append(rival("size alone", sized, table, held))
    if source.named and source.extracted:
        rivals.append(rival(f"{whose}clinical columns alone", only(), dataset.table, tests))
    return rivals


def _has_lesions(table: FeatureTable) -> bool:
    """Whether its rows are whole lesions with images, whose volume can be measured though the recipe leaves it out."""
    return bool(table.image_columns) and "slice" not in table.parts and len(table.usable.rows) > 0
