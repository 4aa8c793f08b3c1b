"""Read and write a model folder. Nothing in one is ever executed or unpickled."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from kneegrade.bundles.settings import Settings
from kneegrade.errors import ModelError
from kneegrade.files import atomic

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SHIPPED = Path(__file__).parent.parent / "models"

ModelFolder = str | os.PathLike[str] | None
KindOfSettings = TypeVar("KindOfSettings", bound=Settings)


class Manifest(Settings):
    """What every model folder states.

    Attributes:
        checksums: SHA-256 of each file beside the manifest.
        settings: All else that decides a result; the kind of model says what it holds.
        training: Where the model came from.
        results: What was measured on it.
    """

    format_version: int
    kind: str
    name: str
    checksums: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str]
    settings: dict[str, Any]
    training: dict[str, Any]
    results: dict[str, Any]


@dataclass(frozen=True)
class Bundle:
    """A model folder whose manifest has been read."""

    folder: Path
    manifest: Manifest

    @property
    def id(self) -> str:
        """The name, and a digest that changes with anything that could change a result."""
        decisive = json.dumps([self.manifest.checksums, self.manifest.settings], sort_keys=True)
        return f"{self.manifest.name}-{_sha256(decisive.encode())[:8]}"

    def settings(self, kind: type[KindOfSettings]) -> KindOfSettings:
        """Return the manifest's settings, checked against what this kind of model needs."""
        return kind.parse(self.manifest.settings, source=self.folder / MANIFEST, error=ModelError)

    def read(self, name: str) -> bytes:
        """Return a file's content, once it has matched its checksum."""
        content = _read(self.folder / name)
        if _sha256(content) != self.manifest.checksums.get(name):
            raise ModelError(f"{self.folder / name} does not match its checksum in {MANIFEST}.")
        return content


def read_bundle(location: str | os.PathLike[str], *, kind: str) -> Bundle:
    """Open a model folder of the given kind."""
    folder = Path(location)
    path = folder / MANIFEST
    try:
        values = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not JSON: {error}") from None
    version = values.get("format_version") if isinstance(values, dict) else None
    if version != FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {version}; this kneegrade reads version {FORMAT_VERSION}."
        )
    manifest = Manifest.parse(values, source=path, error=ModelError)
    if manifest.kind != kind:
        raise ModelError(f"{folder} holds a {manifest.kind} model, not a {kind} model.")
    return Bundle(folder, manifest)


def write_bundle(
    folder: Path,
    *,
    kind: str,
    files: Mapping[str, bytes],
    settings: Settings,
    training: dict[str, Any],
    results: dict[str, Any],
) -> None:
    """Write a model folder, named after itself, whole or not at all."""
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        kind=kind,
        name=folder.resolve().name,
        checksums={name: _sha256(content) for name, content in files.items()},
        settings=settings.model_dump(mode="json"),
        training=training,
        results=results,
    )
    with atomic(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
        (draft / MANIFEST).write_bytes(manifest.model_dump_json(indent=1).encode() + b"\n")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path.parent} is not a whole model: {path}: {error.strerror}.") from None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
