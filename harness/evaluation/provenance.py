"""How an experiment on recordings describes itself: its board, its system, and their provenance."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.data.corpora import argument_for, local_paths, title_of
from harness.data.inventory import Inventory
from harness.data.loading import settings_of
from harness.digests import digest
from harness.evaluation.provider import REVISION, Origin, as_flags
from harness.interfaces.corruption import Corruption
from harness.interfaces.plugin import Plugin
from harness.pipeline.training import Training
from harness.registry.conditions import Condition
from harness.text.normalising import NORMALISATIONS

MARK_DIGITS = 2
"""Of each recording's digest. That is enough to tell a user which ones differ from a board's."""


def board_id(inventory: Inventory, options: Mapping[str, Any], split: str) -> str:
    """The seed is not part of it: seeds are repeats on one board."""
    own = [inventory.recording(index).split for index in inventory.usable] if not options.get("split") else None
    return digest(inventory.content, split, own if own and any(own) else None)


def content_marks(inventory: Inventory) -> dict[str, str]:
    """By token."""
    return {name: inventory.contents[i][:MARK_DIGITS] for i in inventory.usable for name in inventory.token_ids(i)}


def describe(
    training: Training,
    conditions: Mapping[str, Condition],
    options: Mapping[str, Any],
    tested: Sequence[int],
    plugins: Sequence[Plugin],
) -> Origin:
    plan, extraction, grammar = training.plan, training.plan.extraction, training.grammar
    inventory = extraction.signals.inventory
    corpus, scoring = inventory.loader.corpus, inventory.scoring
    words = {"recogniser": "with", "train_noise": "trained on", "grammar": "under"}
    label = " ".join(
        [options["features"], *(f"{word} {options[key]}" for key, word in words.items() if key in options)]
    )
    columns = {
        "corpus": title_of(corpus),
        "synthetic": corpus.synthetic,
        "task": scoring.task,
        "counts": scoring.count,
        "words": scoring.title,
        "split": plan.split.description,
        "new_speakers": plan.split.by_speaker,
        "system": label + (f", {options['nbest']} best" if "nbest" in options else ""),
        "board": board_id(inventory, options, plan.split.description),
        "system_id": digest(
            REVISION,
            (corpus.full_name, corpus.version, settings_of(corpus), extraction.signals.sample_rate),
            [(s.name, s.signal, [p.fingerprint for p in (*s.parts, s.recogniser)]) for s in extraction.streams],
            [condition.fingerprint for condition in training.conditions],
            (grammar and grammar.label, options.get("nbest")),
        ),
    }
    tokens = _tokens(inventory, [index for shard in tested for index in extraction.shards[shard].recordings])
    marks, steps = content_marks(inventory), [step for condition in training.conditions for step in condition.steps]
    details: dict[str, Any] = {
        "options": dict(options),
        "revisions": {"core": str(REVISION)}
        | {f"{p.kind} {p.full_name}": p.version for p in plugins if not isinstance(p, Corruption) or p in steps},
        "signals": inventory.streams.record,
        "reader": corpus.name,
        "recordings": len(inventory.usable),
        "recordings_left_out": inventory.left_out,
        "content_marks": "".join(marks[name] for name in sorted(tokens["id"])),
        "normalisation": NORMALISATIONS[scoring.normalise] if scoring.sentences else None,
        "streams": {
            stream.name: {
                "features": [{"name": part.name, **part.parameters} for part in stream.parts],
                "recogniser": {"name": stream.recogniser.name, **stream.recogniser.parameters},
                "frame_rate": layout.framing.rate,
                "states": layout.framing.shortest,
            }
            for stream, layout in zip(extraction.streams, extraction.layouts, strict=True)
        },
        "train_conditions": [condition.label for condition in training.conditions],
        "conditions": {
            name: [{"name": step.name, **step.parameters} for step in condition.steps]
            for name, condition in conditions.items()
        },
    }
    return Origin(
        columns,
        tokens,
        () if scoring.sentences else plan.vocabulary,
        {name: condition.fingerprint for name, condition in conditions.items()},
        (training.name, details["train_conditions"]),
        ["run", "--corpus", argument_for(corpus), *as_flags(options)],
        local_paths(plugins) | ({grammar.label: str(grammar.path)} if grammar and grammar.path else {}),
        details,
        scoring.normaliser,
    )


def _tokens(inventory: Inventory, recordings: Sequence[int]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {"id": [], "label": [], "speaker": [], "recording": []}
    for index in recordings:
        columns["id"] += (ids := inventory.token_ids(index))
        columns["label"] += inventory.token_labels(index)
        columns["speaker"] += [inventory.recording(index).speaker] * len(ids)
        columns["recording"] += [inventory.unit(index)] * len(ids)
    return columns
