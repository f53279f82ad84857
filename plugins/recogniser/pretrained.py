"""What the recognisers from Hugging Face share: how a model is named and loaded, and how words may be spelled."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from harness import read_text

ENGLISH = (
    "a ay,b be bee,c see sea,d de dee,e ee,f ef eff,g gee,h aitch,i eye,j jay,k kay,l el ell,m em,n en,o oh owe,"
    "p pe pee pea,q cue queue,r are ar,s es ess,t tea tee,u you,v ve vee,x ex,y why,z zed zee,"
    "two to too,four for,one won,eight ate,0 zero oh,1 one,2 two,3 three,4 four,5 five,6 six,7 seven,8 eight,9 nine"
)
"""Groups of spellings, between commas: a word, and then other ways in which a model may write it."""


def _path_if_a_folder(model: Any) -> Any:
    is_folder = isinstance(model, str) and (os.path.isdir(model) or model.startswith((".", "/", "~")))
    return Path(model) if is_folder else model


ModelName = Annotated[
    Path | str, BeforeValidator(_path_if_a_folder), Field(description="A name on Hugging Face, or a folder.")
]
LexiconFile = Annotated[Path | None, Field(description="More spellings: a word and one way to write it on each line.")]


def spellings_of(
    vocabulary: Sequence[str], lexicon: Path | None, more: Sequence[Sequence[str]] = ()
) -> dict[str, list[str]]:
    """The ways of writing each word: its own, the usual English ones, and those in a file or in `more` pairs."""
    spellings = {words[0]: words for words in map(str.split, ENGLISH.split(","))} | {"w": ["w", "double you"]}
    lines = read_text(lexicon, 10**8).lower().splitlines() if lexicon else []
    for pair in (*more, *(line.split(maxsplit=1) for line in lines)):
        if len(pair) == 2:
            spellings.setdefault(pair[0], [pair[0]]).append(pair[1])
    taken = {word.lower() for word in vocabulary}

    def spellings_for(word: str) -> list[str]:
        # A spelling that is another word of the vocabulary belongs to that word.
        texts = spellings.get(word.lower(), [word])
        return [text for text in texts if text in (word, word.lower()) or text not in taken]

    return {word: spellings_for(word) for word in vocabulary}


def loaded(kind: str, model: Path | str) -> Any:
    """Loads part of a model with the `Auto` class of transformers named `kind`. The model's own code is never run."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, kind).from_pretrained(model, trust_remote_code=False)
