// Adds the parts of the background and of the cells, and marks the steps whose sums are unsound.

// Beside a total below this, weights that have underflowed may count.
constexpr double SMALLEST_TOTAL = 1e-100;

template <int LENGTH>
DEVICE double add_parts(const double* table, u64 parts, int row, int column) {
    if (row >= LENGTH || (IS_SCORE && column > 0)) return 0;
    double sum = 0;
#pragma unroll 8
    for (u64 part = 0; part < parts; ++part) {
        sum += table[(part * entries(LENGTH) + entry_at(row, column)) * BLOCK];
    }
    return sum;
}

// A part is an entry of the whole packed matrix. `merged` is as `merge_parts` leaves it, and `marks`
// has a bit for each step of each piece. At the nodes it only adds the parts, into `of_settled`.
KERNEL total_sums(LAUNCH_PARAMETERS, const double* __restrict__ background, u64 background_parts,
                  const double* __restrict__ common, u64 common_parts,
                  const double* __restrict__ rare, u64 rare_parts, const u32* __restrict__ rules,
                  double* __restrict__ of_settled, double* __restrict__ merged,
                  u32* __restrict__ marks) {
    const Share<BLOCK> share(LAUNCH_ARGUMENTS);
    const auto [row, column] = unpacked(share.part);
    const double gross = add_parts<BACKGROUND>(background + share.offset, background_parts, row, column);
    const double sum = gross +
                       add_parts<Common::SIDE>(common + share.offset, common_parts, row, column) +
                       add_parts<Rare::SIDE>(rare + share.offset, rare_parts, row, column) +
                       share.settled(of_settled + share.part * BLOCK);
    if (AT_NODES) {
        of_settled[share.offset + share.part * BLOCK] = sum;
        return;
    }

    const u64 step = share.run * BLOCK + threadIdx.x;
    double* table = merged + share.vector * (1 + packed_length(SIDE)) * steps + step;
    if (step < steps) table[(1 + share.part) * steps] = sum;
    if (share.part > 0) return;

    if (step < steps) table[0] = 0;
    const bool is_sound = sum > SMALLEST_REMAINDER * gross && sum > SMALLEST_TOTAL;
    const u32 lanes = __ballot_sync(ALL_LANES, step < steps && !is_sound && rules[share.step] != SKIPPED);
    if (threadIdx.x % WARP == 0) marks[mark_word(share.vector, steps, step)] = lanes;
}
