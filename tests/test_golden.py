"""Rows stay comparable for as long as revisions do, so results must not change without one.

After raising a revision, write the file anew with STREAMFUSE_GOLDEN=write.
"""

import json
import os

import numpy as np
import pytest
from support import SAMPLES, Blobs, Phrases

import harness

TINY = "demo:speakers=6:repeats=1"
FAULTS = (
    "feature-noise:snr=0,conflict:hits=1,stuck:hits=1,drift:size=2,gain:factor=4,spikes:share=0.1,frame-drop:share=0.8"
)
RUNS = {
    "rules": {
        "corpus": Blobs(),
        "fusion": "all,fixed,median,mean-evidence",
        "noise": "feature-noise:snr=0:hits=1",
        "fit_noise": "feature-noise:snr=0:hits=1",
    },
    "sensors": {"corpus": Blobs(), "features": "sensors", "fusion": "sum", "noise": FAULTS},
    "sentences": {"corpus": Phrases(), "task": "sentences", "fusion": "mwsp,rr,gate,rover,mbr", "fit_noise": "clean"},
    "speech": {"corpus": TINY, "fusion": "mwsp", "suite": "unseen", "noise": "white:snr=0,jitter:level=8", "folds": 2},
    "rajavel": {"corpus": TINY, "features": "rajavel2010", "fusion": "rr", "noise": "white:snr=0", "folds": 2},
    "robust": {
        "corpus": TINY,
        "features": "robust",
        "train_noise": "white:snr=5",
        "fusion": "pum",
        "noise": "white:snr=0",
        "folds": 2,
    },
}


@pytest.mark.parametrize("name", RUNS)
def test_results_change_only_with_a_revision(name):
    table, path = harness.run(**RUNS[name], leaderboard=None), SAMPLES / "golden" / f"{name}.json"
    words = table["vocabulary"][0].as_py()
    found = {
        f"{row['fusion']} under {row['condition']}": [
            "".join(row[key][:6] for key in ("board", "system_id", "fusion_id", "condition_id")),
            ",".join(words[index][:7] if name == "sentences" else str(index) for index in row["predictions"]),
        ]
        for row in table.to_pylist()
    }
    if os.environ.get("STREAMFUSE_GOLDEN") == "write":
        path.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "\n}\n")
    golden = json.loads(path.read_text())
    assert {key: own[0] for key, own in found.items()} == {key: own[0] for key, own in golden.items()}, __doc__
    changed = {key: np.not_equal(*(own[key][1].split(",") for own in (found, golden))) for key in golden}
    # Another processor may round a near tie the other way.
    assert {key: int(own.sum()) for key, own in changed.items() if own.sum() > 2} == {}
    assert np.concatenate(list(changed.values())).mean() <= 0.01
