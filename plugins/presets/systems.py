"""Named systems: features and model settings."""

from typing import Literal

from pydantic import Field

from harness import System


class Stewart2014(System):
    """33 MFCC and 30 DCT dimensions at 100 Hz; 10 states of 4 Gaussians, trained jointly; Viterbi scoring.

    Stewart, Seymour, Pass and Ming, IEEE Transactions on Cybernetics 44(2), 2014.
    """

    name = "stewart2014"
    features = "mfcc,dct,precomputed"


class Rajavel2010(System):
    """8 kHz MFCCs, and static and motion DCTs; 10 states of 6 Gaussians, trained separately; forward scoring.

    Rajavel and Sathidevi, Signal Processing: An International Journal 4(1), 2010.
    """

    name = "rajavel2010"
    features = "rajavel-mfcc,rajavel-dct+mhi,precomputed"

    sample_rate: int = Field(default=8000, ge=4000, le=96000, description="Hz, for corruptions and features.")
    gaussians: int = Field(default=6, ge=1, le=64, description="Per state and stream.")
    streams: Literal["joint", "separate"] = Field(default="separate", description="Whether they share states.")
    training: Literal["viterbi", "baum-welch"] = Field(default="baum-welch", description="The final training stage.")
    scoring: Literal["viterbi", "forward"] = Field(default="forward", description="The best path, or all paths.")


class Robust(System):
    """Stacked MFCCs and DCTs reduced by LDA, with models that also train on the `core` conditions.

    Its models have met white noise and jitter, so `unseen` is its fairer test.
    """

    name = "robust"
    features = "mfcc-lda,dct-lda,precomputed"
    train_noise = "core"


class Sensors(System):
    """A kernel classifier for each stream of sensor readings or view of features."""

    name = "sensors"
    features = "precomputed"
    recogniser = "classifier"


class Neural(System):
    """A small network for each stream, on filterbanks and mouth pixels, which also trains on the `core` conditions.

    It needs PyTorch. Its models have met white noise and jitter, so `unseen` is its fairer test.
    """

    name = "neural"
    features = "filterbank,pixels,precomputed"
    recogniser = "neural"
    train_noise = "core"
