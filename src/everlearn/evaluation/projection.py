"""Rows on a plane."""

import warnings
from importlib.util import find_spec

import numpy as np

_COMMONEST_CATEGORIES = 8
_FEWEST_FOR_UMAP = 50


def project(x: np.ndarray, categorical: np.ndarray) -> tuple[np.ndarray, str]:
    """Two coordinates for each row, and the name of the projection: UMAP where it is installed, else PCA."""
    points = _comparable(x, categorical)
    if len(x) >= _FEWEST_FOR_UMAP and find_spec("umap"):
        from umap import UMAP

        with warnings.catch_warnings(action="ignore"):
            return UMAP(random_state=0).fit_transform(points), "UMAP"
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return left[:, :2] * sizes[:2], "PCA"


def _comparable(x: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Numbers as ranks, so that no unit or outlier takes over the picture, and categories as flags."""
    columns = [np.zeros((len(x), 2))]
    for values, is_category in zip(x.T, categorical, strict=True):
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        if is_category:
            columns.append(0.5 * (places[:, None] == np.argsort(-counts)[:_COMMONEST_CATEGORIES]))
        else:
            columns.append((np.cumsum(counts) - counts / 2)[places, None] / len(x))
    return np.hstack(columns)
