"""Holds `streameval eval --at`, which bins scores as the service does, against scikit-learn."""

import json
import subprocess
import sys

import numpy as np
from sklearn import metrics

NOW = 1_772_366_400
CASES = 200_000
TOLERANCES = {"roc_auc": 0.001, "average_precision": 0.003, "log_loss": 0.001, "brier": 0.0002}


def logistic(x):
    return 1 / (1 + np.exp(-x))


SHAPES = {
    "spread": (0.3, logistic),
    "0.1% positives": (0.001, lambda x: logistic(2 * x - 7)),
    "below 0.001": (0.05, lambda x: logistic(x) * 1e-3),
    "below 0.001, 0.1% positives": (0.001, lambda x: logistic(3 * x - 12) * 1e-3),
    "above 0.999": (0.6, lambda x: 1 - logistic(-x) * 1e-3),
    "above 0.999999": (0.1, lambda x: 1 - logistic(-2 * x) * 1e-6),
    "at both ends": (0.2, lambda x: logistic(14 * (x - 1))),
    "heavy ties": (0.1, lambda x: np.round(logistic(2 * x - 2), 1)),
    "ties among the rest": (0.1, lambda x: np.where(abs(x - 1.5) < 0.5, 0.37, logistic(x - 2))),
}


def evaluate(binary, columns, *flags):
    columns = columns | {"timestamp": NOW - np.arange(CASES) * 7919 % 80_000}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    file = "\n".join([",".join(columns), *(",".join(map(repr, row)) for row in rows)])
    command = [binary, "eval", "--format", "json", "--at", str(NOW), *flags, "-"]
    done = subprocess.run(command, input=file, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["models"][0]["windows"][-1]["metrics"]


def check_weights(binary, rng):
    weights, amounts = np.round(rng.lognormal(0, 1.5, CASES), 4), np.round(rng.lognormal(3, 1, CASES), 2)
    weighted = {"sample_weight": weights}
    truth = (rng.random(CASES) < 0.1).astype(int)
    scores = logistic(rng.normal(size=CASES) + 2.5 * truth - 2)
    flagged = scores >= 0.5
    columns = {"score": scores, "outcome": truth, "w": weights, "eur": amounts}
    found = evaluate(binary, columns, "--weight", "w", "--amount", "eur")
    for name, wanted in {
        "precision": metrics.precision_score(truth, flagged, **weighted),
        "recall": metrics.recall_score(truth, flagged, **weighted),
        "f1": metrics.f1_score(truth, flagged, **weighted),
        "accuracy": metrics.accuracy_score(truth, flagged, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, flagged, **weighted),
        "mcc": metrics.matthews_corrcoef(truth, flagged, **weighted),
        "amount_recall": metrics.recall_score(truth, flagged, sample_weight=weights * amounts),
        "amount_precision": metrics.precision_score(truth, flagged, sample_weight=weights * amounts),
        "roc_auc": metrics.roc_auc_score(truth, scores, **weighted),
        "average_precision": metrics.average_precision_score(truth, scores, **weighted),
        "log_loss": metrics.log_loss(truth, scores, **weighted),
        "brier": metrics.brier_score_loss(truth, scores, **weighted),
    }.items():
        assert abs(found[name] - wanted) <= TOLERANCES.get(name, 1e-9), (name, found[name], wanted)
    check_classes(binary, rng, weights)


def check_classes(binary, rng, weights):
    truth = rng.zipf(1.5, CASES) % 300
    predicted = np.where(rng.random(CASES) < 0.7, truth, rng.integers(0, 320, CASES))
    columns, flags = {"prediction": predicted, "outcome": truth}, ["--classes", "auto"]
    if weights is not None:
        columns, flags = columns | {"w": weights}, [*flags, "--weight", "w"]
    found = evaluate(binary, columns, *flags)
    wanted = {
        "mcc": metrics.matthews_corrcoef(truth, predicted, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, sample_weight=weights),
    }
    for prefix, average in [("", "macro"), ("weighted_", "weighted")]:
        options = {"average": average, "zero_division": 0, "sample_weight": weights}
        three = metrics.precision_recall_fscore_support(truth, predicted, **options)[:3]
        wanted |= {prefix + name: value for name, value in zip(["precision", "recall", "f1"], three, strict=True)}
    assert all(abs(found[name] - value) < 1e-9 for name, value in wanted.items()), (found, wanted)


def main(binary):
    rng, worst = np.random.default_rng(1), dict.fromkeys(TOLERANCES, 0.0)
    for name, (share, shape) in SHAPES.items():
        truth = (rng.random(CASES) < share).astype(int)
        scores = shape(rng.normal(size=CASES) + 2.5 * truth)
        found = evaluate(binary, {"score": scores, "outcome": truth})
        for metric, wanted in {
            "roc_auc": metrics.roc_auc_score(truth, scores),
            "average_precision": metrics.average_precision_score(truth, scores),
            "log_loss": metrics.log_loss(truth, scores),
            "brier": metrics.brier_score_loss(truth, scores),
        }.items():
            worst[metric] = max(worst[metric], abs(found[metric] - wanted))
            assert worst[metric] <= TOLERANCES[metric], (name, metric, found[metric], wanted)

    check_classes(binary, rng, None)
    check_weights(binary, rng)
    print("largest differences:", {name: f"{difference:.1e}" for name, difference in worst.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
