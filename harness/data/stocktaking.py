"""Takes stock of a corpus: which recordings can be used, and every reason why others can't."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from harness.data.inventory import Inventory, UsableRecording, describe_problems
from harness.data.leaks import Sharing, conflicts
from harness.data.listing import list_recordings, with_digests
from harness.data.loading import Loader, LoadReport, StreamShape
from harness.data.survey import Survey
from harness.digests import digest
from harness.errors import UserError
from harness.execution.cache import cache_key
from harness.execution.workers import Workers
from harness.interfaces.corpus import Corpus, Problem
from harness.interfaces.signals import Frames
from harness.registry.conditions import StreamKinds
from harness.tasks import Task

RECORDINGS_PER_TASK = 16

Purpose = Literal["experiment", "check", "apply"]
"""An experiment stops at the first fatal problem, and a check lists them all. New data for a model can't leak."""

log = logging.getLogger("harness")


def take_inventory(
    corpus: Corpus, task: Task, workers: Workers, purpose: Purpose, sample: int | None = None
) -> Inventory:
    """Loads the recordings that the task uses, or a random `sample` of them, which is the same for all seeds."""
    listed, problems = list_recordings(corpus, task)
    if sample is not None and sample < len(listed):
        drawn = sorted(range(len(listed)), key=lambda index: digest("sample", listed[index].recording.id))[:sample]
        listed = [listed[index] for index in sorted(drawn)]
    listed, unreadable = with_digests(listed, workers.cache)
    problems += [*unreadable, *conflicts(listed)]
    _refuse_fatal(problems, purpose)

    loader = Loader(corpus, listed, task, workers.cache)
    key = digest(loader.keys, [entry.scored for entry in listed], task.name, task.identity)
    reports = _load_all(loader, cache_key("inventory", key), workers)
    shapes, faults = _usual_streams_and_faults(reports, purpose)
    for entry, messages in zip(listed, faults, strict=True):
        problems += [Problem(entry.recording.where, message) for message in messages]
    usable = [index for index, messages in enumerate(faults) if not messages]

    copies = [reports[index].signal_digest if reports[index].distinctive else None for index in usable]
    sharing = Sharing([listed[index] for index in usable], copies)
    broken = {index: {*reports[index].broken, *(shapes.keys() - reports[index].streams.keys())} for index in usable}
    features = [name for name, shape in shapes.items() if shape.kind is Frames]
    survey = workers.cache.get(
        cache_key("survey", key, usable, [entry.position for entry in listed]),
        lambda: Survey.of(loader, [index for index in usable if not broken[index]], features),
    )

    def described(index: int) -> UsableRecording:
        entry, report = listed[index], reports[index]
        blank = {name: whole for name, whole in report.blank.items() if name not in survey.zero_readings}
        return UsableRecording(
            entry.recording,
            index,
            report.duration,
            task.tokens(entry.recording, entry.scored, report.duration),
            unit=sharing.units.get(entry.recording.id, entry.recording.id),
            content=loader.content_of(entry, report.signal_digest if corpus.exact else ""),
            blank=blank | dict.fromkeys(sorted(broken[index]), True),
            broken=broken[index] or (),
            form=report.form if report.streams.keys() == shapes.keys() else "",
        )

    recordings = list(map(described, usable))
    if purpose != "apply":
        problems += [*sharing.leaks(), *survey.problems, *_dead_streams(list(shapes), recordings)]
    _refuse_fatal(problems, purpose)
    if len(features) < len(shapes):
        domain = "speech"
    else:
        domain = "vectors" if all(reports[index].frames == 1 for index in usable) else "series"
    streams = StreamKinds({name: shape.kind for name, shape in shapes.items()}, domain)
    return Inventory(loader, recordings, streams, problems, sharing.speakers, survey.zero_readings, digest(key, usable))


def _load_all(loader: Loader, key: str, workers: Workers) -> list[LoadReport]:
    if (reports := workers.cache.read(key)) is None:
        indices = range(len(loader.listed))
        tasks = [(indices[at : at + RECORDINGS_PER_TASK],) for at in indices[::RECORDINGS_PER_TASK]]
        reports = [report for part in workers.map("Loading", loader.report, tasks) for report in part]
        if all(report.lasting for report in reports):
            workers.cache.write(key, reports)
    return reports


def _usual_streams_and_faults(
    reports: Sequence[LoadReport], purpose: Purpose
) -> tuple[dict[str, StreamShape], list[list[str]]]:
    """The streams that most recordings have, and what is wrong with each recording, alone or beside the others."""
    layouts = Counter(tuple(report.streams.items()) for report in reports if not report.problems)
    usual = dict(layouts.most_common(1)[0][0]) if layouts else {}
    if purpose == "apply":  # the model knows its streams, even if most clips lack one
        for layout in layouts:
            usual = dict(layout) | usual
    loaded = sum(bool(report.streams) for report in reports)
    guesses = Counter(guess for report in reports for guess in report.guesses)
    for guess, count in guesses.items():
        if 2 * count > loaded:
            log.warning("In %d of %d recordings, %s.", count, loaded, guess)
    faults = []
    for report in reports:
        rare = (f"unlike in most recordings, {guess}" for guess in report.guesses if 2 * guesses[guess] <= loaded)
        messages = list(report.problems) or list(rare)
        if not messages and not report.streams.items() <= usual.items():
            messages.append(f"it has {_describe(report.streams)}, but most have {_describe(usual)}")
        faults.append(messages)
    return usual, faults


def _dead_streams(streams: Sequence[str], recordings: Sequence[UsableRecording]) -> Iterator[Problem]:
    for stream in streams:
        if recordings and all(usable.blank.get(stream) for usable in recordings):
            message = "it is silent, blank or zero in every recording, so nothing can be learned from it"
            yield Problem(f"the stream '{stream}'", message, fatal=True)


def _refuse_fatal(problems: Sequence[Problem], purpose: Purpose) -> None:
    if purpose != "check" and (fatal := [problem for problem in problems if problem.fatal]):
        raise UserError(f"The corpus can't be used:{describe_problems(fatal)}")


def _describe(streams: Mapping[str, StreamShape]) -> str:
    descriptions = []
    for name, (kind, dimensions) in streams.items():
        detail = f"{dimensions} dimensions" if dimensions else kind.__name__.lower()
        descriptions.append(f"{name} ({detail})")
    return " and ".join(descriptions)
