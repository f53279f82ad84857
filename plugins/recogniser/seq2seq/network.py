"""Runs a speech-to-text model of transformers: its encoder once, and its decoder on many texts of one signal."""

import inspect
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from harness import Array, UserError, suggest

from ..networks.extras import preferred_device
from ..pretrained import loaded

SAMPLE_RATE = 16000
SHORTEST_SECONDS = 0.2
"""Shorter sounds are padded, as an encoder's convolutions need some length."""
LONGEST_TEXT = 1024
"""The most pieces in a text, for a model that names no limit."""


class Network:
    """A loaded model, with its tokenizer and the pieces that start and end its texts."""

    def __init__(self, name: Path | str, language: str, device: str) -> None:
        if not loaded("AutoConfig", name).is_encoder_decoder:
            raise UserError(f"{name} has no decoder. For a CTC model, use the recogniser ctc")
        self.model = loaded("AutoModelForSpeechSeq2Seq", name).float().to(preferred_device(device)).eval()
        self.extractor, self.tokenizer = loaded("AutoFeatureExtractor", name), loaded("AutoTokenizer", name)
        self.prompt = _prompt(self.model.generation_config, language)
        self.end = int(np.ravel(self.model.generation_config.eos_token_id)[0])
        attentions = [module for path, module in self.model.named_modules() if path.endswith(".encoder_attn")]
        if not attentions:
            raise UserError(f"the decoder of {name} is not built as those of Whisper, Moonshine and Speech2Text are")
        for attention in attentions:
            attention.register_forward_pre_hook(_texts_as_positions, with_kwargs=True)
            attention.register_forward_hook(_positions_as_texts)

    def encode(self, samples: Array) -> Array:
        """From sound at `SAMPLE_RATE` to the encoder's `(positions, dimensions)`."""
        import soxr
        import torch

        rate, seconds = self.extractor.sampling_rate, len(samples) / SAMPLE_RATE
        if seconds > (window := getattr(self.extractor, "chunk_length", np.inf)):
            raise UserError(f"it hears at most {window} s at a time, and a token lasts {seconds:.1f} s. Split it")
        samples = np.pad(samples, (0, max(round(SHORTEST_SECONDS * SAMPLE_RATE) - len(samples), 0)))
        inputs = self.extractor(soxr.resample(samples, SAMPLE_RATE, rate), sampling_rate=rate, return_tensors="pt")
        with torch.inference_mode():
            states = self.model.get_encoder()(**inputs.to(self.model.device)).last_hidden_state
        return states[0].cpu().numpy()


class Decoder:
    """A network's decoder, which chooses among only some of its tokenizer's pieces."""

    def __init__(self, network: Network, ids: Sequence[int]) -> None:
        self.model, self.prompt, self.ids = network.model.get_decoder(), network.prompt, ids
        self.output_weights = network.model.get_output_embeddings().weight.detach()[ids]
        self.room: int = getattr(self.model.config, "max_target_positions", LONGEST_TEXT) - len(self.prompt)
        """The most pieces that a text can have."""
        # Later versions of transformers have renamed the keyword.
        keywords = inspect.signature(self.model.forward).parameters
        self.cache_keyword = "cache" if "cache" in keywords else "past_key_values"


class Decoding:
    """A batch of texts for one signal, which grow by a piece at each step. Each is a row."""

    def __init__(self, decoder: Decoder, states: Array) -> None:
        import torch

        self.decoder, self._device = decoder, decoder.model.device
        self._states = torch.tensor(states[None], device=self._device)
        self._cache: Any = None

    def start(self) -> Array:
        """`(1, pieces)` log probabilities of the first piece."""
        *earlier, last = self.decoder.prompt
        for number in earlier:
            self._step([number])
        return self._step([last])

    def advance(self, steps: Sequence[tuple[int, int]]) -> Array:
        """`(rows, pieces)` log probabilities of the next piece, once each (row, piece) of `steps` has become a row."""
        import torch

        rows, pieces = zip(*steps, strict=True)
        self._cache.self_attention_cache.reorder_cache(torch.tensor(rows))
        return self._step([self.decoder.ids[piece] for piece in pieces])

    def _step(self, ids: Sequence[int]) -> Array:
        import torch

        with torch.inference_mode():
            output = self.decoder.model(
                encoder_hidden_states=self._states,
                input_ids=torch.tensor(ids, device=self._device)[:, None],
                use_cache=True,
                **{self.decoder.cache_keyword: self._cache},
            )
            self._cache = output.past_key_values
            logits = output.last_hidden_state[:, -1] @ self.decoder.output_weights.T
            return logits.log_softmax(dim=1).cpu().numpy()


def _texts_as_positions(_: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any]:
    """Passes a batch of texts to cross-attention as positions of one text, so they share the signal's keys."""
    if arguments:
        return (arguments[0].transpose(0, 1), *arguments[1:]), keywords
    return arguments, keywords | {"hidden_states": keywords["hidden_states"].transpose(0, 1)}


def _positions_as_texts(_: Any, arguments: Any, outputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return outputs[0].transpose(0, 1), *outputs[1:]


def _prompt(generation: Any, language: str) -> list[int]:
    """The pieces before a text. Whisper's name the language and the task, and ask for no times."""
    prompt = [generation.decoder_start_token_id]
    if languages := getattr(generation, "lang_to_id", None):
        if f"<|{language}|>" not in languages:
            hint = suggest(language, [name.strip("<|>") for name in languages])
            raise UserError(f"the model has no language '{language}'. {hint}")
        prompt += [languages[f"<|{language}|>"], generation.task_to_id["transcribe"]]
    if (no_times := getattr(generation, "no_timestamps_token_id", None)) is not None:
        prompt.append(no_times)
    return prompt


@lru_cache(maxsize=2)
def network_of(name: Path | str, language: str, device: str, _version: str) -> Network:
    """Each process loads a model once. `_version` tells apart the contents of a folder."""
    return Network(name, language, device)
