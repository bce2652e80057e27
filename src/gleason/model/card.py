"""A model's card: what it learnt from, how well it did on cases that it had not seen, its limits and its licence."""

import dataclasses
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from gleason.core.errors import InputError, plural
from gleason.core.grades import in_order
from gleason.core.terminal import aligned
from gleason.learn.stored import holds_rows
from gleason.model.card_facts import Sensitivities
from gleason.model.grader import Grader
from gleason.slides.scores import limits_of

WIDTH = 100
FEW_PATIENTS = 10
AT_CHANCE = "On its own training cohort, this model could not be told from chance. Do not rely on its grades."
HOLDS_ROWS = (
    "The model file holds the features of training cases, since kernel, nearest-neighbour and Gaussian-process "
    "learners compare a new case with them. Share it only as you would share the cohort's table."
)
TABLES_ONLY = "It grades tables with the columns that it learnt from, and no images."


@dataclasses.dataclass(frozen=True, repr=False)
class ModelCard:
    """`print` shows it whole, and `to_dict` gives it as plain values."""

    _grader: Grader

    @property
    def data(self) -> str:
        """What the model learnt from."""
        training, recipes = self._grader.training, " + ".join(source.recipe.name for source in self._grader.sources)
        text = f"The recipe {recipes}, trained on {_counted(training['cases'], training.get('patients'))}"
        text += f" at {plural(training['sites'], 'site')}" if training.get("sites") else ""
        for each in self._grader.card.adaptations:
            text += f"; then {'adapted with' if each.changed else 'not changed by'} "
            text += _counted(each.cases, each.patients)
        return f"{text}."

    @property
    def sensitivities(self) -> dict[str, Sensitivities]:
        """{on which cases: {label: the share of its cases that were graded right}}."""
        facts = self._grader.card
        changes = [each for each in facts.adaptations if each.changed]
        since = ", before adapting" * bool(changes)
        found = {f"Unseen {unit}{since}": shares for unit, shares in facts.unseen.items()}
        if latest := next((each for each in reversed(facts.adaptations) if each.after or each.changed), None):
            found |= {"Your held-out cases, before": latest.before, "Your held-out cases, after": latest.after}
        return {title: shares for title, shares in found.items() if shares}

    @property
    def labels(self) -> list[str]:
        """Those that have a sensitivity."""
        return in_order(name for shares in self.sensitivities.values() for name in shares)

    @property
    def method(self) -> str:
        """How the sensitivities were measured, or why there are none."""
        unseen = self._grader.card.unseen
        if not unseen:
            return (
                "Its sensitivity on unseen patients and sites is unknown: the file does not record it. "
                "`gleason evaluate MODEL --test COHORT` measures it."
            )
        return (
            "Each figure is the share of a label's cases that were given that label, with its 95% interval. "
            f"The unseen {next(iter(unseen))} also tuned the model, so their figures may be a little high."
        )

    @property
    def slide_sensitivity(self) -> float | None:
        """The share of small foci of cancer for which a slide is not called `benign`; None if that is unknown."""
        return getattr(getattr(self._grader.slide_scorer, "detector", None), "sensitivity", None)

    @property
    def slides(self) -> str:
        """What `benign` means of a slide; empty for a model that scores none."""
        try:
            self._grader.require_slide_scorer()
        except InputError:
            return ""
        if (sensitivity := self.slide_sensitivity) is None:
            return "The sensitivity at which `benign` rules cancer out on a slide is unknown."
        return (
            f"On a slide, `benign` rules cancer out at a sensitivity of {min(sensitivity, 0.99):.0%}, "
            "measured on small foci that were put together from held-out tiles."
        )

    @property
    def threshold(self) -> str:
        """From which probability a case is positive; empty for a model that was given no sensitivity."""
        if (decide := self._grader.classifier.decide).threshold is None:
            return ""
        reached = f"a sensitivity of {decide.sensitivity:g}" if decide.sensitivity else "an unknown sensitivity"
        positive = " or ".join(self._grader.classes[decide.first_positive :])
        return f"A case is positive from a probability of {decide.threshold:.3f} of {positive}, for {reached}."

    @property
    def limits(self) -> list[str]:
        return [*self._limits(), *self._grader.card.limits]

    @property
    def holds_training_rows(self) -> bool:
        return holds_rows((self._grader.classifier, self._grader.slide_scorer))

    @property
    def licence(self) -> str | None:
        return self._grader.card.licence

    @property
    def credits(self) -> tuple[str, ...]:
        return self._grader.card.credits

    def to_dict(self) -> dict[str, Any]:
        """The card, ready for JSON."""
        derived = ("slide_sensitivity", "limits", "holds_training_rows")
        given = {"classes": list(self._grader.classes), "training": dict(self._grader.training)}
        return given | self._grader.card.model_dump(mode="json") | {name: getattr(self, name) for name in derived}

    def __repr__(self) -> str:
        rows = HOLDS_ROWS if self.holds_training_rows else "The file holds no case's features, no pixel and no id."
        sections = {
            "Data": [self.data, rows],
            "Classes": [f"{', '.join(self._grader.classes)}. It can name no other."],
            "Sensitivity": [self.method, self.slides],
            "Limits": [f"- {limit}" for limit in self.limits],
            "Licence": [self.licence or "None is stated.", *(f"- {credit}" for credit in self.credits)],
        }
        lines = []
        for title, texts in sections.items():
            lines += ["", title, *(table_lines(self.sensitivities) if title == "Sensitivity" else [])]
            for text in filter(None, texts):
                hanging = "    " if text.startswith("- ") else "  "
                lines += textwrap.wrap(text, WIDTH, initial_indent="  ", subsequent_indent=hanging)
        return "\n".join(lines[1:])

    def _limits(self) -> Iterator[str]:
        grader, facts = self._grader, self._grader.card
        if grader.training.get("at_chance"):
            yield AT_CHANCE
        if grader.training.get("split") == "image":
            yield "It was split by image, so nothing is known of how it does on new patients."
        if "sites" not in facts.unseen:
            yield "Its accuracy in another laboratory or hospital is unknown, and is usually much lower."
        if few := [name for name, share in facts.unseen.get("patients", {}).items() if share.patients < FEW_PATIENTS]:
            yield f"Its figures for {', '.join(few)} each rest on fewer than {FEW_PATIENTS} patients."
        if changes := [each for each in facts.adaptations if each.changed]:
            yield "It was adapted to one laboratory's cases: use it on theirs, and the original model on others'."
            if not changes[-1].after:
                yield "None of those cases could be held out, so what adapting did to its accuracy is unknown."
        if self.threshold:
            yield self.threshold
        if self.slides and (limit := limits_of(grader.classes)):
            yield f"On slides, {limit}."
        if not any(source.from_images for source in grader.sources):
            yield TABLES_ONLY
        if any(source.recipe.input.get("in_pixels") for source in grader.sources):
            yield "It has no scale, so it holds only for images of the magnification that it learnt from."


def table_lines(columns: Mapping[str, Sensitivities]) -> list[str]:
    """A row for each label, for the terminal."""
    labels = in_order(name for shares in columns.values() for name in shares)
    cells = [["", *labels]] + [
        [title, *(f"{shares[name]} of {shares[name].cases:,}" if name in shares else "" for name in labels)]
        for title, shares in columns.items()
    ]
    return [f"  {line}" for line in aligned(zip(*cells, strict=True), gap=3)] if columns else []


def _counted(cases: Mapping[str, int], patients: int | None) -> str:
    each = ", ".join(f"{count:,} {name}" for name, count in cases.items())
    whose = f" of {plural(patients, 'patient')}" if patients else ""
    return f"{plural(sum(cases.values()), 'case')} ({each}){whose}"
