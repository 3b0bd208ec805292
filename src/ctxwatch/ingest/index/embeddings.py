"""Search by meaning: a small local model, and the vectors that it gives the indexed messages."""

import os
import shutil
import tempfile
from collections.abc import Collection
from functools import lru_cache
from importlib.util import find_spec

from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.extras import needs_extra
from ctxwatch.core.files import data_folder, make_private_folder
from ctxwatch.store import texts
from ctxwatch.store.database import Database
from ctxwatch.store.index import index_of

MODEL = "Xenova/all-MiniLM-L6-v2"
_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_PACKAGES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
# The model knows prose. Code and logs are found by their words.
_KINDS = (ev.USER, ev.ASSISTANT, ev.SUMMARY)
_MOST_TOKENS = 256
_MOST_CHARS = 2_000
_BATCH = 32


def model_folder() -> str:
    return os.path.join(data_folder(), "model")


def has_packages() -> bool:
    return all(map(find_spec, _PACKAGES))


def has_model() -> bool:
    return os.path.exists(os.path.join(model_folder(), _FILES[0]))


class Model:
    def __init__(self, folder: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the agent has better uses for the other cores
        options.log_severity_level = 3
        weights, vocabulary = (os.path.join(folder, name) for name in _FILES)
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(vocabulary)
        except Exception as error:  # neither library has a class of its own for these
            raise CtxwatchError(
                f"cannot load the model in {folder}: {error}; run `ctxwatch semantic install`"
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def vector(self, text: str) -> bytes:
        """A byte for each dimension."""
        import numpy as np

        text = text[:_MOST_CHARS].encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        inputs = {each.name: given[each.name] for each in self._session.get_inputs()}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return bytes(np.round(mean * 127 / np.abs(mean).max()).astype(np.int8).tobytes())


def installed_model() -> Model | None:
    return _load(model_folder()) if has_model() and has_packages() else None


_load = lru_cache(maxsize=1)(Model)


def install_model(source: str | None) -> None:
    """From Hugging Face, or from a folder with the same files. A failure changes nothing."""
    if not has_packages():
        raise CtxwatchError(needs_extra("search by meaning", "semantic"))
    make_private_folder(data_folder())
    with tempfile.TemporaryDirectory(dir=data_folder()) as scratch:
        fetched, new = source or _download(scratch), os.path.join(scratch, "new")
        for name in _FILES:
            make_private_folder(os.path.dirname(os.path.join(new, name)))
            shutil.copyfile(os.path.join(fetched, name), os.path.join(new, name))
            os.chmod(os.path.join(new, name), 0o600)
        Model(new).vector("a trial")
        remove_model()
        os.replace(new, model_folder())


def remove_model() -> None:
    shutil.rmtree(model_folder(), ignore_errors=True)
    _load.cache_clear()


def _download(folder: str) -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        for name in _FILES:
            hf_hub_download(MODEL, name, local_dir=folder, token=False)
    except Exception as error:  # of the hub's client, or of whichever HTTP library it uses
        raise CtxwatchError(f"cannot download {MODEL} from huggingface.co: {error}") from error
    return folder


def embed_batch(db: Database, runs: Collection[int]) -> bool:
    """Give vectors to some messages of the first run that lacks any. True if more may be left."""
    if (model := installed_model()) is None:
        return False
    index = index_of(db)
    generation = index.generation()
    for run in runs:
        if entries := index.without_vector(run, _KINDS, _BATCH):
            stored = texts.by_key(db, [entry.text for entry in entries])
            bodies = {key: text.body for key, text in stored.items()}
            vectors = [(e.number, model.vector(bodies.get(e.text, ""))) for e in entries]
            with index.writing():
                if index.generation() == generation:
                    index.add_vectors(vectors)
            return True
    return False
