"""Every plugin and command, on small and large inputs, in search of slow corners."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import harness
from benchmarks.timing import bench, best_of, heading, race, row
from harness import (
    Array,
    Audio,
    Context,
    Corpus,
    Corruption,
    Decoder,
    Evidence,
    Examples,
    Features,
    Frames,
    FusionRule,
    Setting,
    Video,
)
from harness.interfaces.rule_calls import why_unsuitable
from harness.leaderboard.store import read_file, result_files
from harness.registry.discovery import Registry
from harness.registry.specs import build_all

SHAPES = {
    "10 words": (2, 10, 116, 45),
    "70 words": (2, 70, 12, 60),
    "3 streams": (3, 10, 116, 45),
    "long tokens": (2, 10, 5, 1000),
}


def evidence_of(seed: int, streams: int, words: int, tokens: int, length: int) -> tuple[Evidence, Array]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(words, size=tokens)
    decoder = Decoder(np.full(tokens, length), np.full((words, 10), np.log(0.7)), np.full((words, 10), np.log(0.3)))
    is_true = np.repeat(labels, length)[:, None] == np.arange(words * 10) // 10
    return Evidence.from_scores(rng.normal(-50, 8, (streams, *is_true.shape)) + is_true, decoder), labels


def rules(registry: Registry) -> None:
    heading("Rules: nanoseconds per frame, state and stream", "Rule", *SHAPES, "Fit on 11,600 tokens, s")
    batches = {name: [evidence_of(seed, *shape) for seed in range(4)] for name, shape in SHAPES.items()}
    for plugin in registry.of_kind(FusionRule):
        rule, cells = plugin(), []
        if rule.needs & {"sentences", "features"}:
            continue
        for examples in batches.values():
            evidence = examples[0][0]
            if why_unsuitable(rule, Setting(tuple(stream.name for stream in evidence.streams))):
                cells.append("")
                continue
            fitted = rule.fit(Examples(examples))

            def decide(fitted: FusionRule = fitted, evidence: Evidence = evidence) -> None:
                fitted.score(Evidence([replace(stream) for stream in evidence.streams]))

            cells.append(f"{1e9 * best_of(7, decide) / evidence.frame_scores.size:.1f}")
        many = Examples(batches["10 words"] * 25)
        row(rule.name, *cells, "" if rule.knows() == "blind" else f"{best_of(1, lambda r=rule, e=many: r.fit(e)):.2f}")


def signal_plugins(registry: Registry, scratch: Path) -> None:
    demo = harness.get_plugin("demo", Corpus)
    loaded = demo.load(next(iter(demo.recordings())))  # type: ignore[arg-type]
    signals = {
        Audio: loaded["audio"],
        Video: loaded["video"],
        Frames: Frames(np.random.default_rng(0).normal(size=(400, 39)), 100),
    }
    write_wav(scratch / "noise.wav", loaded["audio"].values)
    heading("Corruptions and features: times real time", "Plugin", "1 s", "3 s", "120 s")
    for base in (Corruption, Features):
        for name in registry.names(base):
            path = {"path": scratch / "noise.wav"} if "path" in registry.find(base, name).model_fields else {}
            options = build_all(registry, base, {"name": name, **path})
            plugin, cells = options[len(options) // 2], []
            for seconds in (1, 3, 120):
                source = signals.get(plugin.acts_on, signals[Video])
                signal = source.with_values(source.values[np.arange(round(seconds * source.rate)) % len(source)])
                spans = np.column_stack([np.arange(seconds) + 0.1, np.arange(seconds) + 0.9])
                context = Context(
                    spans, np.random.default_rng(0), lambda count, s=source: [(s, np.array([[0, 2]]))] * count
                )
                if isinstance(plugin, Corruption):
                    taken = best_of(5, lambda p=plugin, s=signal, c=context: p(s, c))
                else:
                    taken = best_of(5, lambda p=plugin, s=signal, w=spans: p.extract(s, w))
                cells.append(f"{float(f'{seconds / taken:.2g}'):,.0f}")
            row(name, *cells)


def write_wav(path: Path, samples: Array) -> None:
    from scipy.io import wavfile

    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, 16000, samples)


def readers(scratch: Path, grid: Path | None) -> None:
    heading(
        "Corpus readers, on one core",
        "Corpus",
        "Recordings",
        "Decoded, ms each",
        "Cached, ms each",
        "`corpus check`, cached, s",
    )
    rng, corpora = np.random.default_rng(0), {"demo": "demo"}
    for count in (50, 5000):
        names = [f"words{count}/w{n % 10}/s{n % 7}/{n}" for n in range(count)]
        for name in names:
            write_wav(scratch / f"{name}.wav", rng.normal(0, 0.1, 8000).astype(np.float32))
            np.save(scratch / f"words{count}-{Path(name).name}.npy", rng.normal(size=(50, 39)))
        lines = [f"w{n % 10},s{n % 7},{name}.wav,words{count}-{n}.npy" for n, name in enumerate(names)]
        (scratch / f"{count}.csv").write_text("\n".join(["label,speaker,audio,lips", *lines]))
        corpora |= {
            f"folder of {count} WAVs": str(scratch / f"words{count}"),
            f"manifest of {count} WAVs and arrays": str(scratch / f"{count}.csv"),
        }
    for name, corpus in (corpora | ({"GRID": str(grid)} if grid else {})).items():
        tables, features = [], "mfcc:high=1500,mfcc:low=1500" if name.startswith("folder") else "stewart2014"

        def check(corpus: str = corpus, tables: list[pa.Table] = tables, features: str = features) -> None:
            tables.append(harness.check_corpus(corpus, features=features, cache=scratch / "cache", jobs=1))

        first, again = best_of(1, check), best_of(2, check)
        count = int(tables[0].schema.metadata[b"notes"].decode().split(": ")[1].split()[0].replace(",", ""))
        row(
            name,
            count,
            f"{1000 * first / count:.1f}",
            f"{1000 * again / count:.2f}",
            f"{bench(scratch, 'corpus', 'check', corpus, '--features', features):.2f}",
        )


def score_table(path: Path, items: int, classes: int) -> None:
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(items) % classes, 2)
    values = np.round(2 * np.eye(classes)[labels] + rng.normal(size=(2 * items, classes)), 4)
    columns = {"id": np.tile(np.arange(items), 2), "label": labels, "stream": np.repeat(["a", "b"], items)}
    pyarrow.csv.write_csv(pa.table(columns | {str(c): values[:, c] for c in range(classes)}), path)


def commands(scratch: Path) -> None:
    heading("Scores and boards, in seconds", "Work", "API", "Command")
    for items, classes in ((500, 10), (200_000, 10), (2000, 1000)):
        score_table(path := scratch / f"scores{items}.csv", items, classes)
        for fusion in ("rr,mwsp,sum", "all"):
            api = best_of(
                1, lambda p=path, f=fusion: harness.fuse(p, fusion=f, cache=scratch / f"api-{f}", leaderboard=None)
            )
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            row(
                f"`fuse` {items:,} items of {classes} classes with {fusion}",
                f"{api:.2f}",
                f"{bench(scratch, 'fuse', path, '--fusion', fusion):.2f}",
            )

    model = harness.fit(scratch / "scores500.csv", fusion="gate", out=scratch / "gate.rule", cache=scratch / "cache")
    for items in (500, 200_000):
        path = scratch / f"scores{items}.csv"
        row(
            f"`apply` gate to {items:,} items",
            f"{best_of(2, lambda p=path: model.apply(p)):.2f}",
            f"{bench(scratch, 'apply', 'gate.rule', path):.2f}",
        )
    exported = best_of(
        1, lambda: harness.export_corpus("demo", scratch / "out", noise="white:snr=0", cache=scratch / "cache")
    )
    row(
        "`export` demo under two conditions",
        f"{exported:.2f}",
        f"{bench(scratch, 'export', '--noise', 'white:snr=0', '--out', 'again'):.2f}",
    )

    board = scratch / "board"
    harness.run(suite="core", fusion="gate,mwsp", cache=scratch / "cache", leaderboard=board)
    for runs in (1, 1000):
        (file, *_) = result_files(board)
        for copy in range(runs - 1):
            shutil.copy(file, file.with_name(f"{copy}.arrow"))
        calls = {
            ("show",): lambda: harness.show(leaderboard=board),
            ("compare", "gate", "mwsp"): lambda: harness.compare("gate", "mwsp", leaderboard=board),
            ("report", "--out", "page.html"): lambda: harness.write_report(scratch / "page.html", leaderboard=board),
        }
        for (arguments, _), api in zip(calls.items(), race(3, *calls.values()), strict=True):
            command = min(bench(scratch, *arguments, "--leaderboard", board) for _ in range(2))
            row(f"`{arguments[0]}`, {runs:,} run(s) of 4 rules x 18 conditions", f"{api:.2f}", f"{command:.2f}")
    reading = best_of(3, lambda: [read_file(path, whole=False) for path in result_files(board)])
    row("Only reading those 1,000 summaries", f"{reading:.2f}", "")


def main(scratch: Path, data: Path | None) -> None:
    registry = Registry()
    rules(registry)
    signal_plugins(registry, scratch)
    readers(scratch, data and data / "grid")
    commands(scratch)
