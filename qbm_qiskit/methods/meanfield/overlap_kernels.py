"""The compiled loop over overlapping pairs of terms. See `overlap_terms`."""

from __future__ import annotations

import numpy as np

from ..._numerics.compiled import compiled
from ..._runtime import Array


@compiled
def _merge(first: Array, second: Array, shared: Array, rest: Array) -> tuple[int, int]:
    """Sort two strings' letters into pairs on one qubit and the rest, and count both."""
    i = j = pairs = singles = 0
    while i < len(first) or j < len(second):
        if j == len(second) or (i < len(first) and first[i] // 3 < second[j] // 3):
            rest[singles] = first[i]
            singles += 1
            i += 1
        elif i == len(first) or second[j] // 3 < first[i] // 3:
            rest[singles] = second[j]
            singles += 1
            j += 1
        else:
            shared[pairs, 0] = first[i]
            shared[pairs, 1] = second[j]
            pairs += 1
            i += 1
            j += 1
    return pairs, singles


@compiled
def _connected_part(
    means: Array,
    covariances: Array,
    count: int,
    before: Array,
    by_covariance: Array,
    by_mean: Array,
) -> complex:
    """Return the part of prod (mean + covariance) with two or more covariances, and its slopes."""
    none = 1.0 + 0j
    one = more = 0j
    for k in range(count):
        before[k, 0] = none
        before[k, 1] = one
        before[k, 2] = more
        more = more * (means[k] + covariances[k]) + one * covariances[k]
        one = one * means[k] + none * covariances[k]
        none = none * means[k]
    by_more = 1.0 + 0j
    by_one = by_none = 0j
    for k in range(count - 1, -1, -1):
        by_covariance[k] = by_more * (before[k, 2] + before[k, 1]) + by_one * before[k, 0]
        by_mean[k] = by_more * before[k, 2] + by_one * before[k, 1] + by_none * before[k, 0]
        by_none = by_none * means[k] + by_one * covariances[k]
        by_one = by_one * means[k] + by_more * covariances[k]
        by_more = by_more * (means[k] + covariances[k])
    return more


@compiled
def add_pairs(
    pairs: Array,
    longest: int,
    boundaries: Array,
    letters: Array,
    coefficients: Array,
    m: Array,
    direction: Array,
    along: Array,
    curves: Array,
    weights: Array,
    by_coefficient: Array,
    by_site: Array,
) -> None:
    """Add the derivatives of G2 from these pairs of terms.

    No term has over `longest` letters. `m` and `direction` are flat, `along` is L, and
    `curves[qubit, node]` is f, g and their slopes by a. A row of `by_site` has the derivatives by
    m, by the direction, by L and by a.
    """
    shared = np.empty((longest, 2), dtype=np.int64)
    rest = np.empty(2 * longest, dtype=np.int64)
    prefixes = np.empty(2 * longest)
    means = np.empty(longest)
    before = np.empty((longest, 3), dtype=np.complex128)
    covariances = np.empty(longest, dtype=np.complex128)
    by_covariance = np.empty(longest, dtype=np.complex128)
    by_mean = np.empty(longest, dtype=np.complex128)
    # Unpacking a row of an array is slower, both to compile and to run, than indexing it.
    for pair in range(len(pairs)):
        p, q = pairs[pair, 0], pairs[pair, 1]
        count, singles = _merge(
            letters[boundaries[p] : boundaries[p + 1]],
            letters[boundaries[q] : boundaries[q + 1]],
            shared,
            rest,
        )
        outside = 1.0
        for k in range(singles):
            prefixes[k] = outside
            outside *= m[rest[k]]
        share = 0.5 if p == q else 1.0
        strength = share * coefficients[p] * coefficients[q]
        for k in range(count):
            means[k] = m[shared[k, 0]] * m[shared[k, 1]]

        integral = 0.0
        for node in range(len(weights)):
            for k in range(count):
                s, t = shared[k, 0], shared[k, 1]
                f, g = curves[s // 3, node, 0], curves[s // 3, node, 1]
                parallel = direction[s] * direction[t]
                if s == t:
                    covariances[k] = along[s // 3] * parallel + f * (1 - parallel)
                else:
                    twist = _handedness(s, t) * direction[_third_letter(s, t)]
                    covariances[k] = complex((along[s // 3] - f) * parallel, g * twist)
            part = _connected_part(means, covariances, count, before, by_covariance, by_mean)
            integral += weights[node] * part.real
            scale = strength * outside * weights[node]
            if scale == 0:
                continue
            for k in range(count):
                s, t = shared[k, 0], shared[k, 1]
                site = s // 3
                f, g = curves[site, node, 0], curves[site, node, 1]
                f_slope, g_slope = curves[site, node, 2], curves[site, node, 3]
                parallel = direction[s] * direction[t]
                real = scale * by_covariance[k].real
                by_site[site, s % 3] += scale * by_mean[k].real * m[t]
                by_site[site, t % 3] += scale * by_mean[k].real * m[s]
                by_site[site, 3 + s % 3] += real * (along[site] - f) * direction[t]
                by_site[site, 3 + t % 3] += real * (along[site] - f) * direction[s]
                by_site[site, 6] += real * parallel
                by_site[site, 7] += real * f_slope * ((s == t) - parallel)
                if s != t:
                    third = _third_letter(s, t)
                    turning = -scale * by_covariance[k].imag * _handedness(s, t)
                    by_site[site, 3 + third % 3] += turning * g
                    by_site[site, 7] += turning * g_slope * direction[third]

        by_coefficient[p] += share * coefficients[q] * outside * integral
        by_coefficient[q] += share * coefficients[p] * outside * integral
        suffix = strength * integral
        for k in range(singles - 1, -1, -1):
            by_site[rest[k] // 3, rest[k] % 3] += prefixes[k] * suffix
            suffix *= m[rest[k]]


@compiled
def _third_letter(s: int, t: int) -> int:
    return 9 * (s // 3) + 3 - s - t


@compiled
def _handedness(s: int, t: int) -> float:
    return 1.0 if (t - s) % 3 == 1 else -1.0
