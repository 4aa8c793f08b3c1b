"""Algorithm 1 against SciPy and worked examples."""

import cv2
import numpy as np
import pytest
from films import crop, texture, unit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from kneegrade.grading import enhance
from kneegrade.grading.preprocess import Enhancement, network_input

GREY = texture(8, (48, 48))
CROSS = ndimage.generate_binary_structure(2, 1)


@pytest.mark.parametrize(
    ("peak", "expected"), [(84, (4, 16)), (85, (3, 12)), (170, (3, 12)), (171, (2.5, 8))]
)
def test_eq_1_goes_by_the_peak_and_not_the_mean(peak, expected):
    assert enhance.clahe_settings(np.uint8([peak, peak, 0, 255, 254])) == expected


@pytest.mark.parametrize("strength", [1.8, 2.0])
def test_eq_2(strength):
    blurred = ndimage.gaussian_filter(GREY.astype(float), 2, radius=4, mode="mirror")
    expected = (GREY + strength * (GREY - blurred)).clip(0, 255)
    assert_allclose(enhance.unsharp(GREY, strength), expected, atol=2)


def test_eqs_3_to_6_with_a_top_hat_that_is_zero():
    shape = {"footprint": CROSS, "mode": "nearest"}
    opened = ndimage.grey_dilation(ndimage.grey_erosion(GREY, **shape), **shape).astype(int)
    top_hat = opened - ndimage.grey_opening(opened, **shape)
    black_hat = ndimage.grey_closing(opened, **shape) - opened
    assert not top_hat.any()
    assert black_hat.any()
    assert_array_equal(enhance.morphological(GREY), (opened + top_hat - black_hat).clip(0))


def test_gamma_brightens():
    assert enhance.brightened(np.uint8([[0, 64, 128, 255]])).tolist() == [[0, 88, 150, 255]]


def bilateral(grey, diameter, sigma):
    reach, values = diameter // 2, grey.astype(float)
    padded, total, weights = np.pad(values, reach, mode="reflect"), 0, 0
    for y, x in np.ndindex(diameter, diameter):
        if (distance := np.hypot(y - reach, x - reach)) <= reach:
            other = padded[y : y + len(grey), x : x + len(grey)]
            weight = np.exp(-(distance**2 + (other - values) ** 2) / (2 * sigma**2))
            total, weights = total + weight * other, weights + weight
    return total / weights


def equalised(grey):
    below = np.bincount(grey.ravel()).cumsum() - (grey == grey.min()).sum()
    return np.rint(255 * below / below[-1])[grey]


@pytest.mark.parametrize(
    ("version", "step", "diameter", "sigma"),
    [
        (0, np.array, 9, 75),
        (1, enhance.unsharp, 11, 80),
        (2, enhance.morphological, 9, 75),
        (3, enhance.brightened, 9, 75),
        (4, equalised, 7, 50),
    ],
)
def test_each_version(version, step, diameter, sigma):
    levelled = cv2.createCLAHE(3, (12, 12)).apply(GREY)
    expected = bilateral(step(levelled), diameter, sigma)
    assert_allclose(enhance.enhance(GREY, version, size=48), expected, atol=1)


def test_a_negative_gives_the_same_five_inputs():
    prepare = Enhancement(width=299, size=224, versions=enhance.VERSIONS)
    picture = np.float32(np.rint(255 * unit(crop())) / 255)
    assert network_input(prepare, picture).shape == (5, 224, 224)
    assert_array_equal(network_input(prepare, 1 - picture), network_input(prepare, picture))
