"""Trains a multiclass and a multilabel model, and holds `streameval eval` on their outputs against scikit-learn."""

import json
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn import datasets, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier


def evaluate(binary, table, *flags):
    """The figures, which must be the same from Parquet and from JSON Lines."""
    windows = []
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, f"{folder}/0", row_group_size=700, compression="zstd")
        with open(f"{folder}/1", "w") as file:
            file.writelines(json.dumps(row) + "\n" for row in table.to_pylist(maps_as_pydicts="strict"))
        for name in "01":
            command = [binary, "eval", "--format", "json", *flags, f"{folder}/{name}"]
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            windows.append(json.loads(done.stdout)["models"][0]["windows"][0])
    assert windows[0] == windows[1], windows
    return windows[0]


def check_multiclass(binary):
    inputs, truth = datasets.load_digits(return_X_y=True)
    scores = LogisticRegression(max_iter=500).fit(inputs[:200, :30], truth[:200]).predict_proba(inputs[200:, :30])
    truth, predicted, confidence = truth[200:], scores.argmax(1), scores.max(1)
    residuals = pd.Series((predicted == truth) - confidence).groupby(np.minimum(confidence * 10, 9).astype(int)).sum()
    matrix = metrics.confusion_matrix(truth, predicted) * (1 - np.eye(10))
    named = [[(str(digit), score) for digit, score in enumerate(row)] for row in scores.tolist()]
    for column in [
        pa.array(scores.tolist()),
        pa.array(named, pa.map_(pa.string(), pa.float64())),
        pa.array([dict(row) for row in named]),
        pa.array([[{"label": label, "score": score} for label, score in row] for row in named]),
    ]:
        found = evaluate(binary, pa.table({"p": column, "outcome": truth}), "--classes", "auto", "--scores", "p")
        for k in [2, 3, 5]:
            assert abs(found["top_k_accuracy"][str(k)] - metrics.top_k_accuracy_score(truth, scores, k=k)) < 1e-12
        assert abs(found["metrics"]["f1"] - metrics.f1_score(truth, predicted, average="macro")) < 1e-12
        assert abs(found["metrics"]["calibration_error"] - residuals.abs().sum() / len(truth)) < 1e-5
        assert [cell["pairs"] for cell in found["top_confusions"]] == sorted(matrix.flat, reverse=True)[:20]


def check_multilabel(binary):
    inputs, truth = datasets.make_multilabel_classification(3000, n_classes=12, random_state=1)
    model = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(inputs[:1000], truth[:1000])
    truth, scores = truth[1000:], model.predict_proba(inputs[1000:])
    predicted, names = scores >= 0.3, [f"topic{label}" for label in range(12)]
    table = pa.table({"p": scores.tolist(), "outcome": [[names[at] for at in row.nonzero()[0]] for row in truth]})
    flags = ["--multilabel", "--classes", ",".join(names), "--scores", "p", "--threshold", "0.3"]
    found = evaluate(binary, table, *flags)["metrics"]
    # As in a multiclass task, a label that is neither predicted nor occurs is in no average.
    held = {"labels": (truth | predicted).any(0).nonzero()[0], "zero_division": 0}
    macro = metrics.precision_recall_fscore_support(truth, predicted, average="macro", **held)[:3]
    wanted = dict(zip(["precision", "recall", "f1"], macro, strict=True)) | {
        "micro_f1": metrics.f1_score(truth, predicted, average="micro"),
        "weighted_f1": metrics.f1_score(truth, predicted, average="weighted", **held),
        "accuracy": metrics.accuracy_score(truth, predicted),
    }
    assert all(abs(found[name] - value) < 1e-12 for name, value in wanted.items()), (found, wanted)


if __name__ == "__main__":
    check_multiclass(sys.argv[1])
    check_multilabel(sys.argv[1])
