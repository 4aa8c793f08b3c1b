"""Plain arrays in a model folder, and the decision trees that are stored as such."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from kneegrade.bundles.folder import Bundle
from kneegrade.errors import ModelError
from kneegrade.types import Floats, Pixels

Arrays = dict[str, NDArray[Any]]
LEAF = -1


def pack(parts: Mapping[str, Arrays]) -> bytes:
    """Return named sets of arrays as one NumPy archive."""
    content = io.BytesIO()
    flat = {f"{part}.{key}": one for part, arrays in parts.items() for key, one in arrays.items()}
    np.savez_compressed(content, allow_pickle=False, **flat)
    return content.getvalue()


@contextmanager
def unpacked(bundle: Bundle, name: str) -> Iterator[dict[str, Arrays]]:
    """Yield what `pack` was given. If the block finds it malformed, the error names the file."""
    try:
        parts: dict[str, Arrays] = {}
        for key, array in np.load(io.BytesIO(bundle.read(name)), allow_pickle=False).items():
            part, _, inner = key.partition(".")
            parts.setdefault(part, {})[inner] = array
        yield parts
    except (ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
        raise ModelError(f"{bundle.folder / name} is malformed: {error!r}") from error


def tree_arrays(trees: Sequence[Any], values: Sequence[Floats]) -> Arrays:
    """Store scikit-learn's `tree_` objects end to end, with a row of `values` for each node."""

    def joined(field: str, kind: type) -> NDArray[Any]:
        return np.concatenate([getattr(tree, field) for tree in trees]).astype(kind)

    return {
        "sizes": np.array([tree.node_count for tree in trees]),
        "left": joined("children_left", np.int32),
        "right": joined("children_right", np.int32),
        "feature": joined("feature", np.int32),
        "threshold": joined("threshold", np.float64),
        "missing_left": joined("missing_go_to_left", np.bool_),
        "count": joined("weighted_n_node_samples", np.float64),
        "value": np.concatenate(values),
    }


def each_tree(arrays: Arrays) -> Iterator[Arrays]:
    """Split stored trees apart again."""
    ends = arrays["sizes"].cumsum()
    for start, end in zip(ends - arrays["sizes"], ends, strict=True):
        yield {key: one[start:end] for key, one in arrays.items() if key != "sizes"}


class Trees:
    """Stored trees, walked by scikit-learn's compiled code."""

    def __init__(self, arrays: Arrays, *, features: int) -> None:
        self._features, self._outputs = features, arrays["value"].shape[1]
        self._trees = [(_rebuilt(one, features), one["value"]) for one in each_tree(arrays)]

    def __call__(self, rows: Pixels) -> Floats:
        """Sum, over the trees, the values of the leaves that each row reaches."""
        if rows.shape[1] != self._features:
            raise ValueError(f"the trees take {self._features} features, not {rows.shape[1]}")
        total = np.zeros((len(rows), self._outputs))
        for tree, values in self._trees:
            total += values.take(tree.apply(rows), axis=0)
        return total


def _rebuilt(stored: Arrays, features: int) -> Any:
    from sklearn.tree._tree import NODE_DTYPE, Tree

    nodes = np.zeros(len(stored["left"]), NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = stored["left"], stored["right"]
    nodes["feature"], nodes["threshold"] = stored["feature"], stored["threshold"]
    nodes["missing_go_to_left"] = stored["missing_left"]
    # The compiled walk checks no bounds, so a folder from elsewhere must not steer it astray.
    at = np.flatnonzero(nodes["left_child"] != LEAF)
    children, asked = np.stack([nodes["left_child"], nodes["right_child"]])[:, at], nodes["feature"]
    astray = (children <= at) | (children >= len(nodes)) | (asked[at] < 0) | (asked[at] >= features)
    if not len(nodes) or astray.any():
        raise ValueError("a tree points outside itself")
    tree = Tree(features, np.ones(1, dtype=np.intp), 1)
    unused = np.zeros((len(nodes), 1, 1))
    tree.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": unused})
    return tree
