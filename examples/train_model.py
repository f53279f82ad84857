"""Trains a small network on other synthetic speakers than `demo`'s, and saves it as `digits.pt`."""

import torch
from own_model import Network

import harness

mfcc, tokens = harness.get_plugin("mfcc"), []
for clip in harness.corrupted("demo:speakers=20:repeats=1:seed=1"):
    frames = mfcc.extract(clip.signals["audio"], clip.spans)
    tokens += [
        (torch.tensor(frames.values[a:b]), word)
        for (a, b), word in zip(frames.indices(clip.spans), clip.labels, strict=True)
    ]

torch.manual_seed(0)
network = Network(sorted({word for _, word in tokens}))
optimiser = torch.optim.Adam(network.parameters(), 3e-3)
for frames, word in tokens * 5:
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(network(frames), torch.tensor(network.words.index(word))).backward()
    optimiser.step()
torch.save({"words": network.words, "state": network.state_dict()}, "digits.pt")
