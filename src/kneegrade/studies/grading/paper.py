"""Figures that Kılıç (2025) reports, to stand beside ours. They come from its own data split."""

from kneegrade.studies.grading.findings import Method

# Table 5: test accuracy, weighted F1, AUC and cross-validated accuracy.
HEADS = {
    "svm": (0.9468, 0.9468, 0.9940, 0.9471),
    "vote": (0.9332, 0.9332, 0.9941, 0.9385),
    "random_forest": (0.9264, 0.9265, 0.9929, 0.9219),
    "boosting": (0.9257, 0.9257, 0.9911, 0.9194),
    "direct": (0.9163, 0.9163, 0.9918, 0.9145),
}
ABLATION_ACCURACY = {
    Method("full", "svm"): 0.9468,
    Method("full", "direct"): 0.9163,
    Method("no_multi_scale", "svm"): 0.9287,
    Method("no_attention", "svm"): 0.9321,
    Method("standard", "direct"): 0.8923,
}
RECALLS = (0.948, 0.953, 0.939, 0.942, 0.951)
RELIABILITY = {"kappa": 0.933, "icc": 0.951, "alpha": 0.943}
# Table 11: milliseconds (the network on a GPU) and megabytes.
STAGES = {
    "Preprocessing": (82.0, 15),
    "Network": (45.2, 72),
    "Feature engineering": (2.3, 5),
    "Classical head": (0.8, 1),
}
# Table 12: method, pictures, accuracy and AUC.
LITERATURE = {
    "Kılıç 2025": ("DenseNet201+ and SVM", 13254, 0.9468, 0.9940),
    "Ren et al. 2025": ("ResNet and MobileNet", 8145, 0.8488, 0.8911),
    "Zhang et al. 2024": ("Dense multi-scale network", 5508, 0.7300, 0.9273),
    "Choi et al. 2025": ("DenseNet201", 9786, 0.7300, 0.9510),
    "Teo et al. 2022": ("DenseNet201 and SVM", 3168, 0.7133, 0.9420),
    "Mahum et al. 2021": ("Network, HOG, LBP and k-NN", 1650, 0.9800, None),
    "Khalid et al. 2023": ("ResNet101 and hand-made features", 2800, 0.9910, None),
}
