"""Switching search by meaning on and off."""

from ctxwatch.core.events import Json
from ctxwatch.ingest.index import embeddings
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.index import index_of


def status(workspace: Workspace) -> Json:
    has_extra, has_model = embeddings.has_packages(), embeddings.has_model()
    return {
        "enabled": has_extra and has_model,
        "extra_installed": has_extra,
        "model_folder": embeddings.model_folder() if has_model else None,
        "vectors": index_of(workspace.db).count_vectors(),
    }


def install(workspace: Workspace, source: str | None) -> Json:
    embeddings.install_model(source)
    index_of(workspace.db).drop_vectors()  # those of another model mean nothing to this one
    return status(workspace)


def remove(workspace: Workspace) -> Json:
    embeddings.remove_model()
    index_of(workspace.db).drop_vectors()
    return status(workspace)
