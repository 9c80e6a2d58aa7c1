"""Attention along a DAG's edges (Yu et al. 2022, section 3.4.3.2)."""

from encoders.usage.arrays import Array, Library

# Bounded scores can be exponentiated without first subtracting each task's largest.
_SCORE_LIMIT = 30.0
_PAIRS_AT_A_TIME = 30_000


def masked_attention(
    library: Library, queries: Array, keys: Array, values: Array, pairs: Array, bias: Array
) -> Array:
    """softmax(Q K^T / sqrt(d) + M) V, where M is `bias` at the listed pairs and minus infinity elsewhere.

    queries, keys, values and the result: [tasks, heads, d]. pairs: see `dag_mask`. bias: [relations, heads].
    """
    rows, (count, _, depth) = library.rows, values.shape
    sums: Array = 0
    totals: Array = 0
    for start in range(0, pairs.shape[1], _PAIRS_AT_A_TIME):
        attending, attended, relations = pairs[:, start : start + _PAIRS_AT_A_TIME]
        products = library.dot(rows(queries, attending), rows(keys, attended))
        scores = rows(bias, relations) + products * depth**-0.5
        weights = library.exp(library.clip(scores, -_SCORE_LIMIT, _SCORE_LIMIT))
        weighted = (weights[..., None] * rows(values, attended)).reshape(len(weights), -1)
        more = library.sum_into(attending, weighted, count), library.sum_into(attending, weights, count)
        sums, totals = (sums + more[0], totals + more[1]) if start else more
    return sums.reshape(values.shape) / totals[..., None]
