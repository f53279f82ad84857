"""The words that output uses: those of speech for speech, and plain ones for everything else."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from harness.interfaces.metric import ErrorRate, Metric


@dataclass(frozen=True)
class Wording:
    speech: bool = True
    counts: str = "words"
    """What errors are counted in."""

    @classmethod
    def of(cls, provenance: Mapping[str, Any], counts: str = "words") -> Self:
        if signals := provenance.get("signals"):
            return cls(signals["domain"] == "speech" or bool(provenance.get("normalisation")), counts)
        return cls(provenance.get("command", ["run"])[0] != "fuse" or bool(provenance.get("normalisation")), counts)

    @property
    def token(self) -> str:
        return "token" if self.speech else "item"

    @property
    def speaker(self) -> str:
        return "speaker" if self.speech else "subject"

    @property
    def confusion(self) -> tuple[str, str]:
        """What a table of confusions calls the label and the answer."""
        return ("Said", "Heard") if self.speech else ("Class", "Predicted")

    def name(self, metric: Metric, short: bool = False) -> str:
        if type(metric) is not ErrorRate:
            return metric.title
        if not self.speech:
            return "error"
        return f"{self.counts[0].upper()}ER" if short else f"{self.counts[:-1]} error rate"

    def heading(self, metric: Metric) -> str:
        """The heading of a column of this metric."""
        return f"{self.name(metric, short=True)} {metric.unit}".strip()

    def axis(self, metric: Metric) -> str:
        name = self.name(metric)
        name = name.capitalize() if type(metric) is ErrorRate else name
        return f"{name} ({metric.unit})" if metric.unit else name

    def legend(self, metric: Metric) -> str:
        """The start of a sentence that says what a table's numbers are."""
        text = self.axis(metric).replace(" (%)", " in per cent").replace(f" ({metric.unit})", f" in {metric.unit}")
        return f"{text} (higher is better)" if metric.higher_is_better else text

    def captions(self, metric: Metric) -> dict[str, Any]:
        """What the printers of a table need to know about its metric and its nouns."""
        return {
            "heading": self.heading(metric),
            "legend": self.legend(metric),
            "decimals": 1 if metric.unit == "%" else 3,
            "higher_is_better": metric.higher_is_better,
            "token": self.token,
            "speaker": self.speaker,
        }

    def protocol(self, row: Mapping[str, Any]) -> str:
        """A board in one line, from any of its rows."""
        corpus = f"{row['corpus']} (synthetic data)" if row["synthetic"] else row["corpus"]
        if row["words"].startswith("sentences"):
            return f"{corpus}, {row['words']}, {row['tokens']:,} test tokens, {self.plain(row['split'])}"
        noun = "words" if self.speech else "classes"
        vocabulary = f"all {noun}" if row["words"] == "all" else f"{noun}: {row['words']}"
        return f"{corpus}, {vocabulary}, {row['tokens']:,} test {self.token}s, {self.plain(row['split'])}"

    def plain(self, text: str) -> str:
        """Rewords a built-in sentence on speakers and recordings for other data. Options keep their spelling."""
        if self.speech:
            return text
        text = text.replace("speaker", "subject").replace("recordings or items", "items")
        return text.replace("by recording", "by item")
