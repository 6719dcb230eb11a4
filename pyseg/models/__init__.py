"""The systems, one to a file, and the folders that their models are stored in.

    punctuator.py   the shipped model
    bert.py         Yu et al. (2019)
    bilstm_crf.py   their baseline
    gru_lm.py       Wang et al. (2016)
    bigru.py        their tagger
    ngram_crf.py    their baseline

`shared/` has what several of them use, and `registry.py` lists them.
"""

from os import PathLike
from pathlib import Path

from ..errors import PysegError
from . import huggingface, storage
from .model import Model

DEFAULT = Path(__file__).parents[1] / "weights" / "default"


def open_model(name_or_dir: str | PathLike[str], for_training: bool = False) -> Model:
    """The shipped model, a folder that pyseg wrote, or a Hugging Face folder."""
    folder = DEFAULT if name_or_dir == "default" else Path(name_or_dir)
    if (folder / storage.DESCRIPTION).is_file():
        return storage.load_model(folder)
    if (folder / huggingface.CONFIG).is_file():
        return huggingface.import_model(folder, encoder_only=for_training)
    raise PysegError(
        f"{folder} is not a model: there is no {storage.DESCRIPTION} or {huggingface.CONFIG} "
        "in it; give 'default' or a model's folder"
    )
