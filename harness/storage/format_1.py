"""Opens saved models of format 1, in which the core's objects had other shapes. Plugins' objects are as they were."""

import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from harness.data.corpora import ReaderSettings
from harness.data.outside_table import TableReader
from harness.evaluation.fitted import FittedFusion, FittedRule, FrontEnd
from harness.interfaces.fit_signature import ATTRIBUTE, FitSignature
from harness.interfaces.fusion import FusionRule
from harness.pipeline.systems import Stream
from harness.pipeline.trained_system import TrainedStream, TrainedSystem
from harness.storage.decoding import Decoder
from harness.tasks import TASKS, Sentences
from harness.tasks.batch import Vocabulary
from harness.tasks.calibration import Calibration, Sigmoid, Temperature
from harness.text.normalising import Normaliser

_RETIRED = {f"harness.{name}" for name in "FittedModel Decider Calibration FrontEnd Recognition Stream Scoring".split()}


def migrated(content: Any, decoder: Decoder) -> tuple[FittedFusion, Sequence[FusionRule]]:
    """The fitted model, and its rules as they were before the fit."""
    old = _decoded(content, decoder)
    *stream_deciders, last = old.deciders
    front_end: FrontEnd = _system(old) if old.front_end else _reader(old)
    calibration: Calibration
    if old.classes:
        calibration = Temperature(old.calibration.slope, math.inf)
    else:  # it read only the streams' dissent
        calibration = Sigmoid(np.array([-old.calibration.slope, 0, 0]), old.calibration.offset)
    rule = FittedRule(last.rule, last.weights, last.choice)
    return FittedFusion(front_end, tuple(decider.weights for decider in stream_deciders), rule, calibration), old.rules


def _decoded(node: Any, decoder: Decoder) -> Any:
    """Decode a node of format 1. Objects of retired classes become plain namespaces."""
    if isinstance(node, list):
        return [_decoded(item, decoder) for item in node]
    if isinstance(node, dict) and node.keys() == {"tuple"}:
        return tuple(_decoded(node["tuple"], decoder))
    if not isinstance(node, dict) or "class" not in node:
        return decoder.decoded(node)
    fields = {
        ATTRIBUTE if key == "_lessons" else key: _decoded(value, decoder) for key, value in node["fields"].items()
    }
    instance: Any
    if node["class"] == "harness.Lessons":
        instance = FitSignature(fields["streams"], fields["words"], fields["vocabulary"])
    elif node["class"] in _RETIRED:
        instance = SimpleNamespace(**fields)
    else:
        instance = decoder.record(node, fields)
    return decoder.objects.setdefault(node["id"], instance)


def _system(old: Any) -> TrainedSystem:
    recognition, scoring = old.front_end.recognition, vars(old.front_end.scoring)
    task = TASKS[scoring["task"]].of(scoring | {"nbest": old.nbest})
    streams = [Stream(stream.name, stream.signal, stream.parts, stream.recogniser) for stream in recognition.streams]
    trained = list(
        map(TrainedStream, streams, recognition.layouts, recognition.transforms, recognition.models, strict=True)
    )
    vocabulary = Vocabulary(old.classes or recognition.grammar.words, recognition.trained, recognition.grammar)
    return TrainedSystem(task, trained, vocabulary, old.front_end.sample_rate, ReaderSettings())


def _reader(old: Any) -> TableReader:
    reading: Mapping[str, Any] = old.reading
    if old.classes:
        task = TASKS["words"].of({})
    else:
        task = Sentences(Normaliser(reading["normalise"]), old.nbest, respells=False)
    vocabulary = Vocabulary.of_classes(list(map(str, old.classes)))
    return TableReader(task, old.streams, vocabulary, old.classes, reading["usual_scales"])
