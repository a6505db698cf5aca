// The dense evaluator. A warp sums one piece: consecutive rows of one time point, stored column
// after column. The host sets the type Real of the columns, and IS_WEIGHTED if a last one holds
// the rows' weights.

constexpr int STATISTICS = SIDE - 1;
constexpr int COLUMNS = STATISTICS + IS_WEIGHTED;

// The rows that a lane requests from memory before it waits for the first.
constexpr int IN_FLIGHT = 2;

// `values` starts with piece 0. Piece p has the rows row_starts[p] to row_starts[p + 1], and gets
// slot p of one table per vector.
KERNEL dense_sums(const Real* __restrict__ values, const u64* __restrict__ row_starts,
                  const u32* __restrict__ piece_steps, u64 pieces,
                  const double* __restrict__ references, const double* __restrict__ betas,
                  u64 vectors, double* __restrict__ tables, u64 slots) {
    // Warps that read the same piece run side by side, so the cache serves all but one.
    Digits number{thread_number()};
    const int lane = number.take(WARP), tile = number.take(TILES);
    const u64 vector = number.take(vectors), piece = number.rest;
    if (piece >= pieces) return;

    const int rows = row_starts[piece + 1] - row_starts[piece];
    const Real* columns = values + (row_starts[piece] - row_starts[0]) * COLUMNS;
    const double* origin = references + u64(piece_steps[piece]) * STATISTICS;
    const double* beta = betas + vector * STATISTICS;
    const auto centred = [&](int k, int row) { return columns[k * rows + row] - Real(origin[k]); };

    // The time point's reference row has exponent 0, so its total cannot underflow.
    Sums sums(tile, 0);
    for (int first = lane; first < rows; first += IN_FLIGHT * WARP) {
        int row[IN_FLIGHT];
        Real exponents[IN_FLIGHT], top = 0;
#pragma unroll
        for (int at = 0; at < IN_FLIGHT; ++at) {
            row[at] = min(first + at * WARP, rows - 1);
            exponents[at] = 0;
#pragma unroll UNROLLED
            for (int k = 0; k < STATISTICS; ++k) {
                exponents[at] += centred(k, row[at]) * Real(beta[k]);
            }
            top = fmax(top, exponents[at]);
        }
        if (!sums.has_room_for(top)) sums.shift_to(top);
#pragma unroll
        for (int at = 0; at < IN_FLIGHT; ++at) {
            Real weight = exp(exponents[at] - Real(sums.shift));
            if (IS_WEIGHTED) weight *= columns[STATISTICS * rows + row[at]];
            if (first + at * WARP >= rows) weight = 0;
            sums.add(weight, [&](int index) {
                return index == 0 ? 1.0 : double(centred(index - 1, row[at]));
            });
        }
    }

    const double shift = warp_max(sums.shift);
    if (shift > sums.shift) sums.shift_to(shift);
    sums.each([&](int r, int c, int, int) { sums.at[r][c] = warp_sum(sums.at[r][c]); });
    if (lane == 0) sums.store(tables + vector * table_lines(SIDE) * slots + piece, slots, SIDE);
}
