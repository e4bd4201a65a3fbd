"""The metrics of `streameval eval` with Polars: with_polars.py PAIRS, or PREDICTIONS OUTCOMES."""

import json
import sys

import polars as pl

EPSILON = sys.float_info.epsilon
TYPES = {"prediction": pl.Int8, "score": pl.Float64, "outcome": pl.Int8}


def scan(path: str) -> pl.LazyFrame:
    if path.endswith(".csv"):
        return pl.scan_csv(path, schema_overrides=TYPES)
    return pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_ndjson(path, schema_overrides=TYPES)


def main(predictions: str, outcomes: str | None = None) -> None:
    pairs = scan(predictions)
    if outcomes:
        pairs = pairs.join(scan(outcomes).select("id", "outcome"), on="id")
    predicted, score, actual = pl.col("prediction"), pl.col("score"), pl.col("outcome")
    positives, negatives = pl.col("positives"), pl.col("negatives")

    # One pass groups the pairs by score. Every metric follows from those groups.
    groups = pairs.group_by(score).agg(
        rows=pl.len(),
        positives=actual.cast(pl.Int64).sum(),
        flagged=predicted.cast(pl.Int64).sum(),
        hits=(predicted & actual).cast(pl.Int64).sum(),
    )
    groups = groups.with_columns(negatives=pl.col("rows") - positives).sort(score, descending=True)
    caught, rows, hits = positives.cum_sum(), pl.col("rows").sum(), pl.col("hits").sum()
    found = groups.select(
        precision=hits / pl.col("flagged").sum(),
        recall=hits / positives.sum(),
        roc_auc=(negatives * (caught - positives / 2)).sum() / positives.sum() / negatives.sum(),
        average_precision=(positives * caught / pl.col("rows").cum_sum()).sum() / positives.sum(),
        log_loss=-(positives * score.clip(EPSILON).log() + negatives * (1 - score).clip(EPSILON).log()).sum() / rows,
        brier=(positives * (1 - score) ** 2 + negatives * score**2).sum() / rows,
    )
    print(json.dumps(found.collect(engine="streaming").row(0, named=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
