"""The metrics of `streameval eval` with pandas and scikit-learn: batch.py FILE."""

import json
import sys

import pandas as pd
from sklearn import metrics


def main(path: str) -> None:
    if path.endswith(".csv"):
        frame = pd.read_csv(path, engine="pyarrow", usecols=["prediction", "score", "outcome"])
    else:
        frame = pd.read_json(path, lines=True, engine="pyarrow")
    truth, predicted, scores = (frame[name].to_numpy() for name in ["outcome", "prediction", "score"])

    # One pass for the matrix; the scores that follow from it then cost nothing.
    cells = metrics.confusion_matrix(truth, predicted).ravel()
    four = {"y_true": [0, 0, 1, 1], "y_pred": [0, 1, 0, 1], "sample_weight": cells}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(**four, average="binary")
    found = {
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "balanced_accuracy": metrics.balanced_accuracy_score(**four),
        "mcc": metrics.matthews_corrcoef(**four),
        "roc_auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "log_loss": metrics.log_loss(truth, scores),
        "brier": metrics.brier_score_loss(truth, scores),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1])
