"""`seq2seq` against plain transformers, with whisper-tiny on one sentence."""

import itertools
from pathlib import Path

import numpy as np

from benchmarks.timing import compared, heading, race
from harness import Grammar, TrainingData

MODEL, COUNT = "openai/whisper-tiny", 16
SLOTS = ("bin lay place set", "blue green red white", "at by in with", "b f t x", "one two five nine", "again now")


def main(scratch: Path, data: Path | None) -> None:
    """The sound is a GRID clip if there is a folder of them, and otherwise 3 s of noise."""
    import torch
    import transformers
    from harness_plugins.media.sound import read_audio
    from harness_plugins.recogniser.seq2seq import Seq2Seq, Waveform

    rng, words = np.random.default_rng(0), sorted(" ".join(SLOTS).split())
    frames = rng.normal(0, 0.1, (300, 160)).astype(np.float32)
    if data and (clips := sorted((data / "grid").rglob("bbaf*.mpg"))):
        frames = Waveform().extract(read_audio(clips[0]), np.empty((0, 2))).values
    every = list(itertools.product(*map(str.split, SLOTS)))
    grammar = Grammar.bigram(words, [list(map(words.index, sentence)) for sentence in every])

    ours = Seq2Seq(model=MODEL).fit(TrainingData("sentences", words, {}, lambda _: iter(())), 0).proposer
    heard = ours.encode(frames)
    sentences = [tuple(proposal) for proposal in ours.propose(heard, grammar, COUNT)]

    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL)
    processor = transformers.WhisperProcessor.from_pretrained(MODEL, language="en", task="transcribe")
    texts = processor.tokenizer([" " + " ".join(proposal) for proposal in sentences], padding=True, return_tensors="pt")

    def features() -> torch.Tensor:
        return processor(frames.ravel(), sampling_rate=16000, return_tensors="pt").input_features

    def plain_scores() -> list[float]:
        """Of only one way of writing each sentence, in one batch and from one encoding."""
        pieces, counted = texts.input_ids, texts.attention_mask[:, 4:]  # the first four are the prompt
        states = torch.tensor(heard.states).expand(len(pieces), -1, -1)
        logits = model(encoder_outputs=(states,), decoder_input_ids=pieces[:, :-1]).logits[:, 3:]
        return (logits.log_softmax(2).gather(2, pieces[:, 4:, None])[..., 0] * counted).sum(1).tolist()

    def plain_search() -> object:
        encoded = transformers.modeling_outputs.BaseModelOutput(last_hidden_state=torch.tensor(heard.states[None]))
        return model.generate(encoder_outputs=encoded, num_beams=COUNT, max_new_tokens=12, language="en")

    with torch.inference_mode():
        if (np.asarray(ours.score(heard, sentences)) < plain_scores()).any():
            raise AssertionError("the sum over a sentence's texts is below the score of one of them")
        races = {
            ("Encode", "the encoder"): (lambda: ours.encode(frames), lambda: model.get_encoder()(features())),
            (f"Propose {COUNT}", f"generate, {COUNT} beams"): (
                lambda: ours.propose(heard, grammar, COUNT),
                plain_search,
            ),
            (f"Score {len(sentences)}", "one batch, one text each"): (
                lambda: ours.score(heard, sentences),
                plain_scores,
            ),
        }
        heading(f"seq2seq, with {MODEL}", "Work", "Ours, ms", "transformers", "Theirs, ms", "Our speed")
        for (work, peer), contenders in races.items():
            compared(work, peer, *race(3, *contenders))
