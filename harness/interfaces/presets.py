"""The contracts for named presets: systems, suites and reproductions."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from pydantic import Field

from harness.interfaces.corpus import Corpus
from harness.interfaces.plugin import Plugin

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.figure import Figure


class System(Plugin):
    """Features and a recogniser for each stream, and training noise.

    Each of its parameters is also the default of any recogniser's parameter of that name.
    """

    kind = "system"

    features: ClassVar[str] = ""
    """Feature plugins as `--features` would list them. Those that no stream of the corpus suits are skipped."""
    recogniser: ClassVar[str] = ""
    """As `--recogniser` would list them. Default: the usual one."""
    train_noise: ClassVar[str] = ""
    """Conditions or a suite. The models train on a corrupted copy for each, besides the clean data."""

    sample_rate: int = Field(default=16000, ge=4000, le=96000, description="Hz, for corruptions and features.")
    states: int = Field(default=10, ge=1, le=64, description="Per word; fewer where tokens are short.")
    gaussians: int = Field(default=4, ge=1, le=64, description="Per state and stream.")
    streams: Literal["joint", "separate"] = Field(default="joint", description="Whether they share states.")
    training: Literal["viterbi", "baum-welch"] = Field(default="viterbi", description="The final training stage.")
    scoring: Literal["viterbi", "forward"] = Field(default="viterbi", description="The best path, or all paths.")
    variance_floor: float = Field(default=0.4, gt=0, le=1, description="As a share of the word's variance.")


class Suite(Plugin):
    """A named set of conditions. `clean` is always added."""

    kind = "suite"

    conditions: ClassVar[Sequence[str]]
    """Each as `--noise` would spell it."""
    by_domain: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The conditions to use instead on a corpus of features: `series`, or `vectors` of one frame each."""
    held_out: ClassVar[bool] = False
    """Whether nothing is fitted or tuned on it, so that `bench show --overall` leads with it."""


class Runner(Protocol):
    """`harness.run`, with the user's corpus, words, folds, seed and folders filled in."""

    @property
    def corpus(self) -> Corpus:
        """The user's corpus, from which a reproduction may make others."""
        ...

    def __call__(
        self,
        *,
        fusion: str,
        noise: str | None = None,
        suite: str | None = None,
        features: str | None = None,
        fit_noise: str | None = None,
        **options: Any,
    ) -> pa.Table: ...


@dataclass(frozen=True)
class Claim:
    """One statement of a paper, and how it fared."""

    statement: str
    published: str
    """The paper's figure, or empty where its text gives none."""
    ours: str
    verdict: Literal["holds", "does not hold", "too close to call"]


@dataclass(frozen=True)
class Findings:
    """What a reproduction found. The keys become file names."""

    figures: Mapping[str, Figure]
    tables: Mapping[str, Sequence[Mapping[str, Any]]]
    claims: Sequence[Claim]
    protocol: str = ""
    """How the data were split and the intervals made, if that was not as in a plain run."""
    published_on: str = ""
    """The data that the claims' published figures come from. Every output says so beside them."""


class Reproduction(Plugin):
    """Reruns a paper's experiments on the user's corpus."""

    kind = "reproduction"

    @abstractmethod
    def reproduce(self, run: Runner) -> Findings: ...
