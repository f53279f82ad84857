"""The kinds of plugin."""

from typing import NamedTuple

from harness.interfaces.corpus import Corpus
from harness.interfaces.corruption import Corruption
from harness.interfaces.features import Features
from harness.interfaces.fusion import FusionRule
from harness.interfaces.metric import Metric
from harness.interfaces.plugin import Plugin
from harness.interfaces.presets import Reproduction, Suite, System
from harness.interfaces.recogniser import Recogniser


class Kind(NamedTuple):
    base: type[Plugin]
    title: str
    usage: str = ""
    """How `bench run` takes a plugin of the kind. Those that it takes have a scaffold and checks."""


KINDS = {
    kind.base.kind: kind
    for kind in (
        Kind(FusionRule, "Fusion rules", "--fusion {name}"),
        Kind(Corruption, "Corruptions", "--noise {name} --fusion mwsp"),
        Kind(Features, "Features", "--features {name},dct --fusion mwsp"),
        Kind(Recogniser, "Recognisers", "--recogniser {name} --fusion rr"),
        Kind(Corpus, "Corpora", "--corpus {name} --fusion mwsp"),
        Kind(Metric, "Metrics", "--metric {name} --fusion mwsp"),
        Kind(System, "Systems"),
        Kind(Suite, "Suites"),
        Kind(Reproduction, "Reproductions"),
    )
}


def base_of(plugin: type[Plugin]) -> type[Plugin] | None:
    kind = KINDS.get(getattr(plugin, "kind", ""))
    return kind.base if kind and issubclass(plugin, kind.base) else None
