"""Finds a pretrained model's files, in a folder or on the Hugging Face Hub."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import hoist

OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "token")


class Repository:
    def __init__(self, name: str | PathLike[str], subfolder: str, options: dict[str, Any]) -> None:
        self.name = str(name)
        self.subfolder = subfolder
        self.options = options
        self.is_local = Path(name).is_dir()
        looks_local = isinstance(name, PathLike) or self.name.startswith(("/", "."))
        if not self.is_local and (looks_local or Path(name).exists()):
            raise hoist.NotFoundError(
                f"{name} is no folder; from_pretrained takes a model's folder or its name on the "
                "Hub, and offload takes a single file"
            )

    def find(self, file: str) -> Path | None:
        """Downloads it into the Hub's own cache, unless it is there."""
        if self.is_local:
            path = Path(self.name, self.subfolder, file)
            return path if path.exists() else None
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        try:
            return Path(hf_hub_download(self.name, file, subfolder=self.subfolder, **self.options))
        except EntryNotFoundError:
            return None

    def weights(self, stem: str, variant: str | None) -> Path:
        """The file, or else the index, with all its shards beside it."""
        infix = f".{variant}" if variant else ""
        single, sharded = f"{stem}{infix}.safetensors", f"{stem}.safetensors.index{infix}.json"
        if path := self.find(single):
            return path
        index = self.find(sharded)
        if index is None:
            raise hoist.NotFoundError(
                f"{Path(self.name, self.subfolder)} has neither {single} nor {sharded}; pickled "
                "weights cannot be streamed, so load those as usual and offload the module"
            )
        if not self.is_local:
            for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
                self.find(shard)  # the checkpoint names one that is missing
        return index
