"""Read a dataset once, and keep its crops on disk so that memory does not grow with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kneegrade.datasets import Case
from kneegrade.datasets.duplicates import same_pictures, signature
from kneegrade.errors import DatasetError, FilmError
from kneegrade.grading.model import picture_digest
from kneegrade.grading.preprocess import Preprocessing, resize
from kneegrade.images import read_radiograph
from kneegrade.progress import Progress
from kneegrade.types import Pixels

_LEVELS = 2**16 - 1
_SPARE_RESOLUTION = 1.25  # Enough for zooming in.
_FAILURES_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Crops:
    """A dataset's cases, each with its person, and what reading their pictures showed."""

    folder: Path
    cases: list[Case]
    digests: list[bytes]
    duplicates: list[tuple[int, int]]

    def crop(self, at: int) -> Pixels:
        """The crop of the case at this position, for augmenting."""
        return np.asarray(np.load(self.folder / f"{at}.npy"), dtype=np.float32) / _LEVELS

    def band(self, at: int) -> Pixels:
        """The same case exactly as `grade` would give it to the network."""
        return np.asarray(np.load(self.folder / f"{at}.band.npy"))


def cache_crops(
    cases: Sequence[Case],
    folder: Path,
    preprocessing: Preprocessing,
    *,
    one_file_per_person: bool,
    progress: Progress,
) -> Crops:
    """Read every case. Test pictures are only compared with the others, and not kept."""
    named, digests, signatures, failures = [], [], [], []
    may_validate = {"val"} if any(case.split == "val" for case in cases) else {"train", None}
    for at, case in enumerate(progress.track(cases, "Reading", len(cases))):
        try:
            film = read_radiograph(case.path)
        except FilmError as error:
            failures.append(str(error))
            continue
        person = case.person_key(film.identity.person)
        if not person and not one_file_per_person:
            raise DatasetError(
                f"{case.path}: nothing says whose knee this is, and splits are by person. Add a "
                "person column, give --person-pattern, or, if no one has two files, "
                "--one-file-per-person."
            )
        named.append(replace(case, person=person or str(case.path)))
        digests.append(picture_digest(film.pixels))
        signatures.append(signature(film.pixels))
        if case.split != "test":
            np.save(folder / f"{at}.npy", _compact(film.pixels, preprocessing.width))
        if case.split in may_validate:
            np.save(folder / f"{at}.band.npy", preprocessing(film.pixels))
    if failures:
        listed = "\n".join(failures[:_FAILURES_SHOWN])
        raise DatasetError(f"Files that cannot be trained on: {len(failures)}.\n{listed}")
    duplicates = list(same_pictures(signatures))
    return Crops(folder=folder, cases=named, digests=digests, duplicates=duplicates)


def _compact(crop: Pixels, width: int) -> np.typing.NDArray[np.uint16]:
    scale = _SPARE_RESOLUTION * width / crop.shape[1]
    if scale < 1:
        crop = resize(crop, width=round(crop.shape[1] * scale), height=round(crop.shape[0] * scale))
    return np.rint(crop * _LEVELS).astype(np.uint16)
