"""The commits at which the default models are loaded, so that scores do not move with a repository.

Stored evidence, ensembles and certificates know a model by its name alone. To give a name here
another commit would therefore change scores unnoticed: a new default needs a new name.
"""

from pathlib import Path

PINNED = {
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "FacebookAI/roberta-large": "722cf37b1afa9454edce342e7895e588b6ff1d59",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
}


def source_of(name: str) -> tuple[str, str | None]:
    """The folder or repository that `name` means, and the revision. "NAME@REVISION" pins any."""
    if Path(name).is_dir():
        return name, None
    repository, _, revision = name.partition("@")
    return repository, revision or PINNED.get(repository)
