"""Small recipes and datasets for tests that train."""

import numpy as np
import timm
from films import phantom, saved
from timm.models.densenet import DenseNet

from kneegrade.training.recipe import load_recipe

HYBRID = """
base = "densenet201plus"
network = {backbone = "tiny_densenet", pretrained = false, unfrozen = 2, dense = [
    [32, 0.1], [16, 0.1], [8, 0.0]], dropout = 0.1}
preprocessing = {width = 96, size = 64}
augmentation = {rotation_degrees = 5, shift = 0.03, zoom = 0.03, shear_degrees = 3}
schedule = {epochs = 4, batch_size = 16, learning_rate = 1e-2, stored_views = 1}
classical = {trees = 20, boosting_rounds = 5}
"""


@timm.models.register_model
def tiny_densenet(pretrained=False, in_chans=3, num_classes=0, **unused):
    network = DenseNet(8, (2, 4), in_chans=in_chans, num_classes=num_classes)
    network.pretrained_cfg = {"mean": (0.5, 0.4, 0.3), "std": (0.2, 0.2, 0.3)}
    return network


def recipe_with(name, **network):
    recipe = load_recipe(name)
    changed = recipe.network.model_copy(update={"pretrained": False, **network})
    return recipe.model_copy(update={"network": changed})


def hybrid_recipe(folder, *replacements):
    text = HYBRID
    for old, new in replacements:
        text = text.replace(old, new)
    (folder / "hybrid.toml").write_text(text.replace("[\n    ", "["))
    return load_recipe(str(folder / "hybrid.toml"))


def write_phantoms(folder, grades, knees):
    rng = np.random.default_rng(0)
    for at in range(knees):
        kl = grades[at // 2 % len(grades)]
        (folder / str(kl)).mkdir(parents=True, exist_ok=True)
        name = f"{kl}/{9000000 + at // 2}{'LR'[at % 2]}.png"
        (folder / name).write_bytes(saved(phantom(kl, rng), "PNG"))
    return folder
