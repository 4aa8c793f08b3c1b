"""The speed baseline: the grading paper's pipeline in plain PyTorch.

Decode a crop, apply version 0 of its Algorithm 1, and make one pass of DenseNet201: eager,
float32, batches of 16, loading excluded. Prints the seconds that a crop takes.

    python benchmarks/baseline.py FILE...
"""

import sys
import time

import cv2
import numpy as np
import timm
import torch

BATCH = 16
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def prepare(path):
    """Adaptive CLAHE, a bilateral filter, Lanczos to 224 pixels, and ImageNet's scaling."""
    grey = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2GRAY)
    peak = np.bincount(grey.ravel()).argmax()
    limit, tiles = (4.0, 16) if peak < 85 else (2.5, 8) if peak > 170 else (3.0, 12)
    smooth = cv2.bilateralFilter(cv2.createCLAHE(limit, (tiles, tiles)).apply(grey), 9, 75, 75)
    small = cv2.resize(smooth, (224, 224), interpolation=cv2.INTER_LANCZOS4)
    return ((small[..., None] / np.float32(255) - MEAN) / STD).transpose(2, 0, 1).copy()


@torch.inference_mode()
def seconds_per_crop(network, paths):
    """Time one pass over the files."""
    started = time.perf_counter()
    for at in range(0, len(paths), BATCH):
        network(torch.from_numpy(np.stack([prepare(path) for path in paths[at : at + BATCH]])))
    return (time.perf_counter() - started) / len(paths)


if __name__ == "__main__":
    densenet = timm.create_model("densenet201", num_classes=5).eval()  # Weights do not set speed.
    seconds_per_crop(densenet, sys.argv[1 : 1 + BATCH])
    print(seconds_per_crop(densenet, sys.argv[1:]))
