"""A paragraph on the methods, written from what was run."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from gleason.core.errors import plural
from gleason.core.features import group_of
from gleason.core.grades import GROUPS
from gleason.evaluation.description import MAX_NAMED
from gleason.evaluation.detection import title_of
from gleason.evaluation.intervals import RESAMPLES
from gleason.evaluation.results import Evaluation
from gleason.features.source import Source
from gleason.model.dataset import Dataset
from gleason.slides.pooled_learner import FOLDS, can_pool

REFERENCES = {
    "calibration": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the Achilles "
    "heel of predictive analytics. BMC Med 2019;17:230. doi:10.1186/s12916-019-1466-7",
    "combat": "Johnson WE, Li C, Rabinovic A. Adjusting batch effects in microarray expression data using empirical "
    "Bayes methods. Biostatistics 2007;8:118-127. doi:10.1093/biostatistics/kxj037",
    "decision": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. "
    "Med Decis Making 2006;26:565-574. doi:10.1177/0272989X06295361",
    "exact": "Clopper CJ, Pearson ES. The use of confidence or fiducial limits illustrated in the case of the "
    "binomial. Biometrika 1934;26:404-413. doi:10.1093/biomet/26.4.404",
    "ibsi": "Zwanenburg A, et al. The Image Biomarker Standardization Initiative: standardized quantitative radiomics "
    "for high-throughput image-based phenotyping. Radiology 2020;295:328-338. doi:10.1148/radiol.2020191145",
    "isup": "Epstein JI, et al. The 2014 International Society of Urological Pathology (ISUP) consensus conference on "
    "Gleason grading of prostatic carcinoma. Am J Surg Pathol 2016;40:244-252. doi:10.1097/PAS.0000000000000530",
    "kappa": "Cohen J. Weighted kappa: nominal scale agreement with provision for scaled disagreement or partial "
    "credit. Psychol Bull 1968;70:213-220. doi:10.1037/h0026256",
    "permutation": "Ojala M, Garriga GC. Permutation tests for studying classifier performance. J Mach Learn Res "
    "2010;11:1833-1863.",
    "score": "Newcombe RG. Confidence intervals for an effect size measure based on the Mann-Whitney statistic. "
    "Part 2: asymptotic methods and evaluation. Stat Med 2006;25:559-573. doi:10.1002/sim.2324",
}
LEARNERS = {
    "logistic": "a ridge logistic regression",
    "rank-logistic": "a ridge logistic regression on the features' normal scores",
    "adaptive-ridge": "a logistic regression on the features' normal scores, with a ridge penalty that is lighter on "
    "the more informative ones",
    "known-first": "a Bayesian logistic regression that starts from known markers, averaged over models with and "
    "without texture",
    "additive-logistic": "a penalised additive logistic regression",
    "svm": "a support vector machine",
    "gaussian-process": "a Gaussian process",
    "forest": "a random forest",
    "c45": "a C4.5 decision tree",
    "annealed-knn": "a nearest-neighbour classifier with learnt feature weights",
    "mkl": "a support vector machine with multiple kernel learning",
    "average-kernel": "a support vector machine on the mean of several kernels",
    "product-kernel": "a support vector machine on the product of several kernels",
    "polynomial-kernel": "a support vector machine with a polynomial kernel",
    "gaussian-kernel": "a support vector machine with a Gaussian kernel",
}
SELECTORS = {
    "rank-tests": "rank tests between classes",
    "uncorrelated": "their correlation with each other",
    "stable": "their stability under perturbation of the outline",
}
CALIBRATIONS = {
    "sigmoid": "sigmoid scaling",
    "temperature": "temperature scaling",
    "logistic": "logistic recalibration",
}
MAPS = "From the map of its tiles, each slide was scored, cleared as benign or called suspicious."
GLANDS = (
    "The group glands comes from a fixed network that was trained beforehand to imitate DINOv2 and to find glands, on "
    "images of PANDA, RINGS, SICAPv2 and MoNuSeg. A cohort that overlaps with those is not wholly new to it."
)
CITED = re.compile(r"\[@(\w+)\]")


@dataclass(frozen=True)
class Methods:
    text: str
    references: list[str]

    def __str__(self) -> str:
        return "\n".join([self.text, "", *(f"{at}. {each}" for at, each in enumerate(self.references, 1))])


def methods_of(evaluation: Evaluation, dataset: Dataset) -> Methods:
    text = " ".join(filter(None, sentences_of(evaluation, dataset).values()))
    cited = list(dict.fromkeys(key for key in CITED.findall(text) if key in REFERENCES))
    for number, key in enumerate(cited, 1):
        text = text.replace(f"[@{key}]", f"[{number}]")
    return Methods(text, [REFERENCES[key] for key in cited])


def sentences_of(evaluation: Evaluation, dataset: Dataset) -> dict[str, str]:
    """By topic, in the paragraph's order; empty where the run has nothing to say."""
    metrics, sources = evaluation.metrics, dataset.sources
    steps = [row for row in metrics["flow"] if row["cohort"] != "training"]
    is_saved = metrics["split"] == "test" and len(steps) == len(metrics["flow"])
    whose = f" of {plural(metrics['patients'], 'patient')}" if metrics["patients_named"] else ""
    counts = _and(f"{of['cases']:,} {name}" for name, of in metrics["per_class"].items() if of["cases"])
    lacking = len({row["feature"] for row in metrics["missing"]})
    graded = "significant" in metrics["detection"]
    groups = "GG is the ISUP grade group [@isup]." * any(name in GROUPS for name in metrics["classes"])
    found = {
        "participants": f"Of {plural(steps[0]['count'], 'row')} given, "
        f"{plural(metrics['cases'], 'case')}{whose} were analysed ({counts}).",
        "outcome": "Significant cancer was ISUP grade group 2 or above [@isup], or any pattern 4 or 5."
        if graded
        else groups,
        "features": " ".join(_features(source, len(sources) > 1) for source in sources),
        "missing": f"Missing values, which {plural(lacking, 'feature')} had, were replaced by the training median."
        if lacking
        else "No feature had to be imputed.",
    }
    if sources[1:]:
        found["missing"] += " A patient who lacked a whole cohort was graded from the others."
    if is_saved:
        found["design"] = "A saved model graded this cohort as it was, with no fitting or recalibration."
    else:
        found |= _learning(evaluation, dataset)
    return found | _analysis(metrics) | {"software": f"The analysis used gleason {version('gleason')}."}


def _features(source: Source, fused: bool) -> str:
    recipe, count = source.recipe, plural(len(source.extracted), "feature")
    groups = ", ".join(f"{name} {n:,}" for name, n in Counter(map(group_of, source.extracted)).items())
    text = ""
    if source.extracted and not source.from_images:
        text = f"{count} were taken from a table."
    elif source.extracted and recipe.modality == "histology":
        scale = f"at {mpp:g} µm per pixel" if (mpp := recipe.input.get("mpp")) else "at their own scale"
        text = f"H&E images were measured {scale}, giving {count} ({groups}) under the recipe {recipe.name}."
        text += f" {GLANDS}" * ("glands" in recipe.features)
        if "encoder" in recipe.features:
            text += " The group encoder is the embedding of a pretrained network, which was not trained further."
    elif source.extracted and recipe.modality == "embeddings":
        text = f"Each tile was given as an embedding of {count}."
    elif source.extracted:
        text = (
            f"From each {recipe.input.get('rows', 'lesion')} on MRI, {count} ({groups}) were measured under the recipe "
            f"{recipe.name}, whose radiomic features follow PyRadiomics' definitions and, through them, most of the "
            "IBSI's [@ibsi]."
        )
    if named := list(source.named):
        columns = _and(named) if len(named) <= MAX_NAMED else f"{len(named):,} columns of the cohort"
        subject = f"The part '{source.name}'" if fused else "The model"
        text += f" {subject} {'also used' if text else 'used'} {columns}."
    return text.strip()


def _learning(evaluation: Evaluation, dataset: Dataset) -> dict[str, str]:
    metrics, recipes = evaluation.metrics, [source.recipe for source in dataset.sources]
    own = dataset.estimator is not None and f"the authors' own {type(dataset.estimator).__name__}"
    model = f"The classifier was {_and(dict.fromkeys(own or _learner(recipe.learner) for recipe in recipes))}"
    model += (
        ", one for each cohort, whose evidence was then weighed and summed for each patient." if recipes[1:] else "."
    )
    if dataset.with_slides:
        model += f" It classed tiles, whose labels were annotated or inferred from their slides' scores. {MAPS}"
    kinds = list(dict.fromkeys(step["kind"] for recipe in recipes for step in recipe.selection))
    combat = next((recipe.combat for recipe in recipes if recipe.combat), None)
    fitting, folds = recipes[0].fitting, evaluation.graded["fold"].nunique()
    repeats = f", repeated {metrics['repeats']} times" * (metrics["repeats"] > 1)
    design = {
        "patient": f"Performance was estimated by {folds}-fold cross-validation by patient{repeats}.",
        "site": f"Performance was estimated by leaving out each of {folds} sites in turn.",
        "image": f"Performance was estimated by {folds}-fold cross-validation of cases{repeats}, so that one patient's "
        "cases could lie on both sides.",
        "test": f"The model was fitted to {plural(len(dataset.usable), 'case')}, and tested once on a separate cohort.",
    }
    if dataset.with_slides:
        aim = dataset.sensitivity and f"a sensitivity of {dataset.sensitivity:g} to "
        decision = (
            f"The threshold for clearing a slide was set for {aim or ''}small foci simulated from training tiles."
        )
    elif dataset.sensitivity:
        decision = f"The threshold was chosen on those inner folds for a sensitivity of {dataset.sensitivity:g}."
    elif fitting.decision == "balanced":
        decision = "A case was given the class whose probability was highest relative to its mean in training."
    else:
        decision = "A case was given its likeliest class."
    return {
        "harmonisation": f"Features were harmonised by {combat.by} with ComBat [@combat]." if combat else "",
        "selection": f"Features were selected by {_and(SELECTORS.get(kind, kind) for kind in kinds)}." if kinds else "",
        "model": model,
        "imbalance": "Classes were reweighted towards balance in fitting." * fitting.balance_classes,
        "design": design[metrics["split"]],
        "tuning": "Imputation, scaling and all other steps fitted in this study used the training data only, where "
        f"up to {fitting.inner_folds} inner folds served for any tuning and for calibration by "
        f"{_and(dict.fromkeys(CALIBRATIONS[recipe.fitting.calibration] for recipe in recipes))}.",
        "decision": decision,
    } | _pooling(dataset)


def _pooling(dataset: Dataset) -> dict[str, str]:
    """Where the slide learner `pooled` applies, the recipe's own learner and fitting are not used."""
    table = dataset.table.usable
    if dataset.recipe.slide_learner["kind"] != "pooled" or not table.slides:
        return {}
    if not can_pool(table.bags(), table.rows[table.given_label].to_numpy(object)):
        return {}
    return {
        "selection": "",
        "model": "The classifier was a ridge logistic regression of tiles, trained on the slides' labels by "
        f"multiple-instance learning with linear softmax pooling. {MAPS}",
        "imbalance": "Each slide was weighted by the inverse square root of its label's count.",
        "tuning": f"Scaling and all other steps fitted in this study used the training data only, where up to {FOLDS} "
        "inner folds served to choose the penalty and to calibrate the tiles' probabilities.",
    }


def _learner(settings: Mapping[str, Any]) -> str:
    if settings["kind"] == "blend" and {"on_group", "on_rest"} <= set(settings):
        return f"a blend of {_learner(settings['on_group'])} and {_learner(settings['on_rest'])}"
    return LEARNERS.get(settings["kind"], f"the learner {settings['kind']}")


def _analysis(metrics: Mapping[str, Any]) -> dict[str, str]:
    units = "patients" if metrics["patients_named"] else "cases"
    measures = "Held-out predictions were judged by AUC, balanced accuracy and quadratic weighted kappa [@kappa]"
    if questions := _and(map(title_of, metrics["detection"])):
        measures += (
            f"; and for {questions} by sensitivity, specificity, predictive values, calibration slope and intercept "
            "[@calibration], and net benefit [@decision]"
        )
    found = {
        "measures": f"{measures}.",
        "intervals": f"95% intervals are percentiles of {RESAMPLES:,} bootstrap samples of {units}, widened to exact "
        f"[@exact] or score limits [@score] where events were few"
        + f"; those of calibration use standard errors clustered by {units[:-1]}." * bool(questions)
        + "." * (not questions),
    }
    if others := metrics.get("others"):
        folds = " on the same folds" * (metrics["split"] != "test")
        found["comparison"] = (
            f"The model was compared with {_and(others)}{folds}, by a paired bootstrap of the cases that both graded."
        )
    if columns := metrics["subgroups"]:
        found["subgroups"] = f"Results were also computed within subgroups of {_and(columns)}."
    if readers := metrics.get("readers"):
        found["readers"] = f"Agreement with {plural(len(readers['names']), 'reader')} was measured by pairwise kappa."
    if test := metrics.get("permutations"):
        within = " of one site" * (metrics["split"] == "site")
        found["permutations"] = (
            f"A permutation test [@permutation] repeated all fitting {plural(test['count'], 'time')} with labels "
            f"shuffled between {units}{within}."
        )
    if "learning_curve" in metrics:
        found["learning_curve"] = (
            f"A learning curve was drawn by fitting again on nested subsets of the training {units}."
        )
    return found


def _and(names: Iterable[str]) -> str:
    *others, last = list(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last
