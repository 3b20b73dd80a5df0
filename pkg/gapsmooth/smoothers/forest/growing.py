"""The compiled loops that grow trees.

Each numeric column is sorted once for the whole forest. A node owns one block of row numbers: its rows
in the order of the first column, then of the second, and so on. One stable pass over the block leaves
both children's blocks sorted, so nothing is sorted again.

A row of `table` holds a count, a weight, and the weight times each target. A row of a histogram of
levels holds the same sums, so one scan serves numbers and categories.
"""

from typing import Any

import numpy as np

from gapsmooth.runtime.compiling import compiled

# An unsigned index skips numba's test for negative positions.
U = np.uint64
COUNT, WEIGHT, TARGET = 0, 1, 2
# Gains this close are ties, which go to the first candidate. Otherwise rounding would decide them, and a
# change of units would change the trees.
TIE = 1 + 1e-9
NOISE = 1e-22
CHANCES = 2**30


@compiled
def _random_below(state: np.ndarray, bound: int) -> int:
    """SplitMix64."""
    state[0] += U(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return np.int64(((z >> U(32)) * U(bound)) >> U(32))  # type: ignore[return-value]


@compiled
def _gain_bounds(
    block: np.ndarray, at: np.ndarray, first: int, size: int, y: np.ndarray, mean: float, min_leaf: int,
    reciprocal: np.ndarray, bounds: np.ndarray,
) -> None:  # fmt: skip
    """The best gain of four columns at once, without branches, as if any two rows could be parted."""
    a, b, c, d = U(at[first]), U(at[first + 1]), U(at[first + 2]), U(at[first + 3])
    sum_a = sum_b = sum_c = sum_d = best_a = best_b = best_c = best_d = expected = 0.0
    for k in range(size - min_leaf):
        sum_a += y[block[a + U(k)]]
        sum_b += y[block[b + U(k)]]
        sum_c += y[block[c + U(k)]]
        sum_d += y[block[d + U(k)]]
        expected += mean
        if k + 1 >= min_leaf:
            scale = reciprocal[U(k + 1)] + reciprocal[U(size - k - 1)]
            best_a = max(best_a, (sum_a - expected) ** 2 * scale)
            best_b = max(best_b, (sum_b - expected) ** 2 * scale)
            best_c = max(best_c, (sum_c - expected) ** 2 * scale)
            best_d = max(best_d, (sum_d - expected) ** 2 * scale)
    bounds[first], bounds[first + 1], bounds[first + 2], bounds[first + 3] = best_a, best_b, best_c, best_d


@compiled
def _cut_at_bound(
    block: np.ndarray, at: int, size: int, y: np.ndarray, mean: float, min_leaf: int,
    reciprocal: np.ndarray, bound: float,
) -> int:  # fmt: skip
    """Where a column with no ties reaches its bound."""
    total = expected = 0.0
    for k in range(1, size - min_leaf):
        total += y[block[U(at + k - 1)]]
        expected += mean
        gain = (total - expected) ** 2 * (reciprocal[U(k)] + reciprocal[U(size - k)])
        if gain * TIE >= bound and k >= min_leaf:
            return k
    return size - min_leaf


@compiled
def _best_cut(
    order: np.ndarray, at: int, size: int, keys: np.ndarray, key_at: int, table: np.ndarray,
    node: np.ndarray, left: np.ndarray, min_leaf: int, to_beat: float,
) -> tuple[float, int, int, bool]:  # fmt: skip
    """Scan rows sorted by key, missing keys last, for a cut whose gain is above `to_beat`.

    Returns the gain, how many rows precede the cut (0 if there is none), how many have a key, and
    whether the others go left.
    """
    known = size
    while known > 0 and np.isnan(keys[U(key_at + order[U(at + known - 1)])]):
        known -= 1
    width, mass, most = table.shape[1], node[WEIGHT], node[COUNT] - min_leaf
    mean, bar = node[TARGET] / mass, to_beat * TIE / mass
    best, cut, missing_left = to_beat, 0, False
    for attempt in range(2 if known < size else 1):
        for field in range(width):
            left[field] = 0.0
        for k in range(known, size if attempt else known):
            for field in range(width):
                left[field] += table[order[U(at + k)], field]
        count, weight, total = left[COUNT], left[WEIGHT], left[TARGET]
        for k in range(min(known, size - 1) - attempt * (known < size)):
            row = order[U(at + k)]
            count += table[row, COUNT]
            weight += table[row, WEIGHT]
            total += table[row, TARGET]
            spread = (total - weight * mean) ** 2
            for field in range(TARGET + 1, width):
                left[U(field)] += table[row, U(field)]
                spread += (left[U(field)] - weight * node[U(field)] / mass) ** 2
            balance = weight * (mass - weight)
            if spread > bar * balance and min_leaf <= count <= most and balance > 0:
                if keys[U(key_at + row)] == keys[U(key_at + order[U(at + k + 1)])]:
                    continue
                best = spread / balance * mass
                bar, cut, missing_left = best * TIE / mass, k + 1, attempt == 1
    return best, cut, known, missing_left


@compiled
def _rank_levels(
    block: np.ndarray, at: int, size: int, codes: np.ndarray, code_at: int, table: np.ndarray,
    histogram: np.ndarray, levels: np.ndarray, means: np.ndarray, field: int, n_levels: int,
) -> int:  # fmt: skip
    """Sum a node's rows by level, and list the levels present by mean target; missing comes last."""
    missing, present = len(histogram) - 1, 0
    few = n_levels <= size
    for k in range(size):
        row = block[U(at + k)]
        level = U(codes[U(code_at + row)])
        if not few:
            levels[U(present)] = level
            present += histogram[level, COUNT] == 0
        histogram[level, COUNT] += 1.0
        histogram[level, WEIGHT] += table[row, WEIGHT]
        histogram[level, TARGET] += table[row, TARGET]
        for column in range(TARGET + 1, table.shape[1]):
            histogram[level, U(column)] += table[row, U(column)]
    for code in range(n_levels + 1 if few else 0):
        level = U(code if code < n_levels else missing)
        levels[U(present)] = level
        present += histogram[level, COUNT] > 0
    for k in range(present):
        level = U(levels[k])
        mean = histogram[level, field] / histogram[level, WEIGHT]
        # Rounded, so that levels with equal means keep their order in any units.
        means[level] = np.inf if level == missing else np.floor(mean * 2.0**30 + 0.3)
    gap = present
    while gap > 1:  # Shell sort: numba's own sorts take seconds to compile.
        gap = gap * 5 // 11 if gap > 12 else 1
        for k in range(gap, present):
            moving, place = levels[k], k
            while place >= gap and means[levels[place - gap]] > means[moving]:
                levels[place] = levels[place - gap]
                place -= gap
            levels[place] = moving
    return present


@compiled
def _list_subset(
    levels: np.ndarray, histogram: np.ndarray, size: int, present: int, found: Any, words: np.ndarray
) -> bool:
    """Set the bits of the levels that part from missing and absent ones. Returns whether those go left."""
    _, cut, known, missing_left = found
    if known == present:
        rows_left = 0.0
        for k in range(cut):
            rows_left += histogram[levels[k], COUNT]
        missing_left = 2 * rows_left >= size
    for word in range(len(words)):
        words[word] = 0
    for k in range(known):
        if (k < cut) != missing_left:
            words[levels[k] // 64] |= U(1) << U(levels[k] % 64)
    return missing_left


@compiled
def _add_up(
    block: np.ndarray, at: int, size: int, table: np.ndarray, y: np.ndarray, simple: bool,
    sums: np.ndarray, place: int,
) -> None:  # fmt: skip
    """A node's row of sums. `simple` rows have weight 1 and the one target y."""
    sums[place, COUNT] = sums[place, WEIGHT] = size
    for field in range(TARGET if simple else WEIGHT, table.shape[1]):
        total = 0.0
        for k in range(size):
            total += y[block[U(at + k)]] if simple else table[block[U(at + k)], field]
        sums[place, field] = total


@compiled
def _partition(
    blocks: np.ndarray, source: int, length: int, to_left: int, to_right: int, goes_right: np.ndarray
) -> None:
    left, right = U(to_left), U(to_right)
    for k in range(length):
        row = blocks[U(source + k)]
        step = U(goes_right[row])
        blocks[right if step else left] = row
        right += step
        left += U(1) - step


@compiled
def _draw_bag(
    state: np.ndarray, orders: np.ndarray, groups: np.ndarray, n_groups: int, retention: np.ndarray,
    in_bag: np.ndarray, blocks: np.ndarray,
) -> int:  # fmt: skip
    """Draw a bootstrap sample of groups and lay out the root's block. Returns the number of distinct rows."""
    n_rows = len(in_bag)
    for group in range(n_groups):
        in_bag[group] = 0
    for _ in range(n_groups):
        in_bag[U(_random_below(state, n_groups))] = 1
    # No group's number exceeds that of its first row, so going backwards overwrites no mark still needed.
    for row in range(n_rows - 1, -1, -1):
        in_bag[row] = in_bag[groups[row]]
    # One row is spared, so that no bag is empty.
    spared = _random_below(state, n_rows) if len(retention) else 0
    while not in_bag[spared]:
        spared = (spared + 1) % n_rows
    for row in range(len(retention)):
        in_bag[row] &= (_random_below(state, CHANCES) < retention[row] * CHANCES) | (row == spared)
    filled = U(0)
    for k in range(len(orders)):
        blocks[filled] = orders[k]
        filled += U(in_bag[orders[k]])
    return int(filled) // (len(orders) // n_rows)


@compiled
def grow(seeds: np.ndarray, data: Any, work: Any, grove: Any) -> tuple[int, int, int]:
    """Grow one tree per seed into `grove`. Returns the numbers of splits, leaves and subset words used.

    `data`, `work` and `grove` hold the fields of `Training`, `Workspace` and `Grove`. The search for a split
    stays in this loop: a call would count references to twenty arrays at each node, and double the time.
    """
    values, orders, codes, slots, n_levels, table, y, simple, bounded, untied, reciprocal = data[:11]
    ranking, n_forced, n_tried, min_leaf, groups, n_groups, retention = data[11:]
    blocks, side, stack, sums, node, left, pool, at, bounds, histogram, levels, means, keys, state = work
    roots, columns, thresholds, children, missing_right, subset_at, subsets, starts, members, gains = grove
    n_rows, width, n_columns = len(y), table.shape[1], len(slots)
    n_slots = len(orders) // n_rows
    half = len(blocks) // 2
    n_splits = n_leaves = n_words = n_members = 0
    zero = n_rows - n_rows  # A literal would compile its callee a second time.

    for tree in range(len(seeds)):
        state[0] = seeds[tree]
        size = _draw_bag(state, orders, groups, n_groups, retention, side, blocks)
        for k in range(n_columns):
            pool[k] = ranking[k]
        _add_up(blocks, zero, size, table, y, simple, sums, zero)
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, size, -1
        top = 0
        while top >= 0:
            start, size, link = stack[top, 0], stack[top, 1], stack[top, 2]
            for field in range(width):
                node[field] = sums[top, field]
            # Targets lie in [-1, 1], so a smaller gain than this is rounding.
            best, mean = NOISE * node[WEIGHT], node[TARGET] / size
            column, cut, known, missing_left = -1, 0, 0, False
            guide = TARGET + (_random_below(state, width - TARGET) if width > TARGET + 1 else 0)

            # Columns are drawn in batches until one can split the node.
            drawn = 0
            while size >= 2 * min_leaf and column < 0 and drawn < n_columns:
                batch = min(n_tried, n_columns - drawn)
                for k in range(max(drawn, n_forced), drawn + batch):
                    other = U(k + _random_below(state, n_columns - k))
                    pool[U(k)], pool[other] = pool[other], pool[U(k)]
                for k in range(batch + 3):
                    at[k] = start + max(slots[pool[U(drawn + min(k, batch - 1))]], 0) * size
                for k in range(0, batch if simple else 0, 4):
                    _gain_bounds(blocks, at, k, size, y, mean, min_leaf, reciprocal, bounds)
                for k in range(batch):
                    if not bounded[pool[U(drawn + k)]]:
                        bounds[k] = np.inf
                # Only columns whose bound beats the best cut so far need the exact scan.
                while True:
                    pick, highest = -1, best * TIE
                    for k in range(batch):
                        if bounds[k] > highest:
                            pick, highest = k, bounds[k] * TIE
                    if pick < 0:
                        break
                    bound, bounds[pick] = bounds[pick], 0.0
                    j: Any = np.int64(pool[drawn + pick])
                    if untied[j]:
                        place = _cut_at_bound(blocks, at[pick], size, y, mean, min_leaf, reciprocal, bound)
                        found = (bound, place, size, False)
                    elif slots[j] >= 0:
                        found = _best_cut(
                            blocks, at[pick], size, values, j * n_rows, table, node, left, min_leaf, best
                        )
                    else:
                        present = _rank_levels(
                            blocks, start, size, codes, ~slots[j] * n_rows, table, histogram, levels, means,
                            guide, n_levels[j],
                        )  # fmt: skip
                        found = _best_cut(
                            levels, zero, present, keys, zero, histogram, node, left, min_leaf, best
                        )
                        if found[1] > 0:
                            words = subsets[n_words : n_words + n_levels[j] // 64 + 1]
                            default_left = _list_subset(levels, histogram, size, present, found, words)
                            found = (found[0], found[1], found[2], default_left)
                        for k in range(present):
                            for field in range(width):
                                histogram[levels[k], field] = 0.0
                    if found[1] > 0:
                        column = j
                        best, cut, known, missing_left = found
                drawn += batch

            # Link the node to its parent. A leaf keeps its rows.
            made = n_splits if column >= 0 else ~n_leaves
            if link < 0:
                roots[tree] = made
            else:
                children[link] = made
            if column < 0:
                for k in range(size):
                    members[U(n_members + k)] = blocks[U(start + k)]
                n_members += size
                n_leaves += 1
                starts[n_leaves] = n_members
                top -= 1
                continue

            # Record the split, and mark the rows that go right.
            value_at, sorted_at = column * n_rows, start + max(slots[column], 0) * size
            if slots[column] >= 0:
                below = values[value_at + blocks[sorted_at + cut - 1]]
                above = values[value_at + blocks[sorted_at + cut]]
                middle = below / 2 + above / 2
                thresholds[n_splits] = np.inf if cut == known else middle if middle < above else below
                subset_at[n_splits] = -1
                if known == size:
                    missing_left = 2 * cut >= size
                for k in range(size):
                    side[blocks[U(sorted_at + k)]] = (k >= cut) & ((k < known) | (not missing_left))
                n_right = (known if missing_left else size) - cut
            else:
                subset_at[n_splits], n_right = n_words, 0
                for k in range(size):
                    row = blocks[U(start + k)]
                    level = U(min(codes[U(~slots[column] * n_rows + row)], n_levels[column]))
                    listed = (subsets[U(n_words) + (level >> U(6))] >> (level & U(63))) & U(1)
                    side[row] = (listed == 1) == missing_left
                    n_right += side[row]
                n_words += n_levels[column] // 64 + 1
            columns[n_splits], missing_right[n_splits] = column, not missing_left
            gains[column] += best

            # The right child takes this node's place on the stack, and the left goes on top.
            n_left = size - n_right
            destination = start + half if start < half else start - half
            kept_slots = n_slots if max(n_left, n_right) >= 2 * min_leaf else 1
            right_at = destination + n_left * n_slots
            _partition(blocks, start, size * kept_slots, destination, right_at, side)
            for child in range(2):
                child_at, child_size = (destination, n_left) if child else (right_at, n_right)
                stack[top + child, 0], stack[top + child, 1] = child_at, child_size
                stack[top + child, 2] = 2 * n_splits + 1 - child
                if child_size >= 2 * min_leaf:
                    _add_up(blocks, child_at, child_size, table, y, simple, sums, top + child)
            top += 1
            n_splits += 1
    return n_splits, n_leaves, n_words
