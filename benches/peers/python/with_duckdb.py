"""The metrics of `streameval eval` with DuckDB: with_duckdb.py PAIRS, or PREDICTIONS OUTCOMES."""

import json
import sys

import duckdb

# One pass groups the pairs by score. Every metric follows from those groups.
QUERY = """
WITH groups AS (
    SELECT score, count(*) AS pairs, sum(outcome)::BIGINT AS positives, sum(prediction)::BIGINT AS flagged,
        sum(prediction * outcome)::BIGINT AS hits
    FROM {pairs} GROUP BY score
), ranked AS (
    SELECT *, pairs - positives AS negatives,
        (sum(positives) OVER above)::DOUBLE AS caught, (sum(pairs) OVER above)::DOUBLE AS seen
    FROM groups WINDOW above AS (ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
)
SELECT sum(hits) / sum(flagged) AS precision,
    sum(hits) / sum(positives) AS recall,
    sum(negatives * (caught - positives / 2)) / sum(positives) / sum(negatives) AS roc_auc,
    sum(positives * caught / seen) / sum(positives) AS average_precision,
    -sum(positives * ln(greatest(score, {epsilon})) + negatives * ln(greatest(1 - score, {epsilon}))) / sum(pairs)
        AS log_loss,
    sum(positives * (1 - score) * (1 - score) + negatives * score * score) / sum(pairs) AS brier
FROM ranked
"""


def main(predictions: str, outcomes: str | None = None) -> None:
    pairs = f"'{predictions}' JOIN '{outcomes}' USING (id)" if outcomes else f"'{predictions}'"
    duckdb.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
    found = duckdb.execute(QUERY.format(pairs=pairs, epsilon=sys.float_info.epsilon))
    print(json.dumps({column[0]: value for column, value in zip(found.description, found.fetchall()[0], strict=True)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
