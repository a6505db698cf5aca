// The general sweep, which is right for any coefficients. Each thread of a block owns one of BLOCK
// consecutive time points, and all of them walk through the same part of the dyads. Nothing is
// summed across threads. If there are `marks`, only blocks with a marked step do any work.
//
// The dyads are the cells, sorted. With a background, each sender's cells end with the dyad from
// it to itself, at which its background rows are added: all receivers, less those just seen.
//
// With pair features, a sender's background rows are visited one by one.
//
// In a choice each thread has a sender of its own instead, and walks through that one's dyads.

// A shift that the first weight replaces.
constexpr double UNSET = -1e308;

typedef Versions<ACTOR_LEAVES> Actors;
typedef Versions<CELL_LEAVES> Cells;

// Which share of a launch a thread has.
struct Share {
    u64 vector, part;
    int tile;
    // The block's steps and the thread's own. Threads past the end repeat the last one.
    u32 first_step, last_step, step;
    // The thread's step, counted from the launch's first.
    u64 offset;
    bool is_spare;

    DEVICE Share(u64 first, u64 steps, u64 parts, u64 vectors) {
        Digits number{blockIdx.x};
        tile = number.take(TILES);
        vector = number.take(vectors);
        part = number.take(parts);
        first_step = first + number.rest * BLOCK;
        last_step = min(u64(first_step) + BLOCK, first + steps) - 1;
        is_spare = first_step + u64(threadIdx.x) > last_step;
        step = is_spare ? last_step : first_step + threadIdx.x;
        offset = step - first;
    }

    // Not a generic lambda in the kernel: NVRTC takes those only from 13.2 on.
    template <int LEAVES>
    DEVICE Window window(const Versions<LEAVES>& versions, u32 owner) const {
        return IS_CHOICE ? versions.window(owner, step, step)
                         : versions.window(owner, first_step, last_step);
    }

    DEVICE bool is_wanted(const u32* marks, u64 steps) const {
        if (!marks) return true;
        const u32* own = marks + mark_word(vector, steps, offset / BLOCK * BLOCK);
        u32 any = 0;
        for (int warp = 0; warp < BLOCK / WARP; ++warp) any |= own[warp];
        return any != 0;
    }

    DEVICE void store(const Sums& sums, int side, double* tables, u64 steps, u64 parts) const {
        if (is_spare) return;
        const u64 slots = steps * parts;
        sums.store(tables + vector * table_lines(side) * slots + offset * parts + part, slots, side);
    }
};

// The sums of the receivers' factors, over all actors.
KERNEL receiver_sums(const u32* actor_starts, const u32* actor_since, const double* actor_values,
                     const double* records, const u32* statistics, const double* betas,
                     u64 coefficients, u64 vectors, u64 first_step, u64 steps, u64 parts,
                     double* tables, const u32* marks, u64 actor_count) {
    const Share share(first_step, steps, parts, vectors);
    if (!share.is_wanted(marks, steps)) return;
    const Actors actors{actor_starts, actor_since, actor_values};
    const TimePoint point(records + u64(share.step) * RECORD, statistics,
                          betas + share.vector * coefficients, coefficients);
    Sums sums(share.tile, UNSET);
    double z[SIDE];
    const u32 end = actor_count * (share.part + 1) / parts;
    for (u32 actor = actor_count * share.part / parts; actor < end; ++actor) {
        const double exponent = point.receiver(actors.at(actor, share.step), z);
        if (!sums.has_room_for(exponent)) sums.shift_to(exponent);
        sums.add(exp(exponent - sums.shift), [&](int index) { return receivers_factor(z, index); });
    }
    share.store(sums, FIRST_CELL, tables, steps, parts);
}

struct RowSums : Sums {
    // The weight of all pairs from which background rows were got by subtraction.
    double gross;

    DEVICE RowSums(int tile) : Sums(tile, UNSET), gross(0) {}

    DEVICE double weight(double exponent) {
        if (!has_room_for(exponent)) gross *= shift_to(exponent);
        return exp(exponent - shift);
    }

    DEVICE void add_row(double exponent, const double* z) {
        add(weight(exponent), [&](int index) { return z[index]; });
    }

    // Adds a sender's rows to the receivers that are `left` of a weight of `all`. It declines if
    // the rounding error of that difference would show. NaN passes, and ends the pass quickly.
    DEVICE bool add_in_bulk(double of_sender, const double* z, const Sums& left, double all) {
        const double exponent = of_sender + left.shift;
        const bool is_higher = !has_room_for(exponent);
        const double ratio = exp(is_higher ? shift - exponent : exponent - shift);
        const double before = is_higher ? ratio : 1, scale = is_higher ? 1 : ratio;
        if (before * total + scale * left.total <=
            SMALLEST_REMAINDER * (before * gross + scale * all)) {
            return false;
        }
        if (is_higher) gross *= shift_to(exponent);
        gross += scale * all;
        total += scale * left.total;
        each([&](int r, int c, int row, int column) {
            if (max(row, column) >= FIRST_CELL) return;
            // Where a factor is 1, the first row of `left` serves, and the others need no register.
            const auto twin = [](int k) { return IS_FUSED && k < FIRST_RECEIVER ? 0 : k; };
            const double own = senders_factor(z, row) * senders_factor(z, column);
            at[r][c] += scale * own * left.at[twin(r)][twin(c)];
        });
        return true;
    }
};

// A dyad whose versions one thread has looked up for the whole block.
struct Staged {
    u32 sender, receiver;
    Window of_sender, of_receiver, of_cell;
};

// `dyads` holds a sender and a receiver for each. `receivers` has the merged sums from above.
// `part_starts` has the first dyad of each part; in a choice, each step's first dyad and its end.
KERNEL sweep_sums(const u32* actor_starts, const u32* actor_since, const double* actor_values,
                  const double* records, const u32* statistics, const double* betas,
                  u64 coefficients, u64 vectors, u64 first_step, u64 steps, u64 parts,
                  double* tables, const u32* marks, u64 actor_count, const u32* cell_starts,
                  const u32* cell_since, const double* cell_values, const u32* __restrict__ dyads,
                  const u32* part_starts, const double* __restrict__ receivers) {
    __shared__ Staged staged[BLOCK];
    __shared__ u32 live_lanes[BLOCK / WARP];

    const Share share(first_step, steps, parts, vectors);
    if (!share.is_wanted(marks, steps)) return;
    const Actors actors{actor_starts, actor_since, actor_values};
    const Cells cells{cell_starts, cell_since, cell_values};
    const TimePoint point(records + u64(share.step) * RECORD, statistics,
                          betas + share.vector * coefficients, coefficients);

    RowSums sums(share.tile);
    double z[SIDE];
    z[0] = 1;

    // The present sender, its first live dyad, and the receivers that it has not yet met.
    u32 sender = actor_count, first_dyad = 0;
    const double* of_sender = nullptr;
    double senders_exponent = 0, all_receivers = 0;
    Sums left(share.tile, 0);

    const auto add_background_one_by_one = [&] {
#pragma unroll UNROLLED
        for (int f = FIRST_CELL; f < SIDE; ++f) z[f] = 0;
        u64 dyad = first_dyad;
        for (u32 receiver = 0; receiver < actor_count; ++receiver) {
            if (receiver == sender) continue;
            const bool is_cell = receiver == dyads[2 * dyad + 1];
            if (is_cell && cells.is_live(share.window(cells, dyad++))) continue;
            const double* of_receiver = actors.at(receiver, share.step);
            double exponent = senders_exponent + point.receiver(of_receiver, z);
            // Version 0 of the cells is all zeros.
            if (PAIR_FEATURES > 0) exponent += point.cell(of_sender, of_receiver, cells.values, z);
            sums.add_row(exponent, z);
        }
    };

    const auto visit = [&](const Staged& next, u32 dyad) {
        if (next.sender != sender) {
            sender = next.sender;
            first_dyad = dyad;
            of_sender = actors.at(next.of_sender, share.step);
            senders_exponent = point.sender(of_sender, z);
            if (HAS_BACKGROUND) {
                const u64 table = share.vector * table_lines(FIRST_CELL) * steps;
                left.load(receivers + table + share.offset, steps, FIRST_CELL);
                all_receivers = left.total;
            }
        }
        const double* of_receiver = actors.at(next.of_receiver, share.step);
        const double receivers_exponent = point.receiver(of_receiver, z);
        if (HAS_BACKGROUND) {
            const bool is_uniform = FIRST_RECEIVER == FIRST_CELL;
            left.add(is_uniform ? -1 : -exp(receivers_exponent - left.shift),
                     [&](int index) { return receivers_factor(z, index); });
        }
        if (!HAS_BACKGROUND || next.receiver != sender) {
            const double* of_cell = cells.at(next.of_cell, share.step);
            const double cells_exponent = point.cell(of_sender, of_receiver, of_cell, z);
            sums.add_row(senders_exponent + receivers_exponent + cells_exponent, z);
        } else if (PAIR_FEATURES > 0 || !sums.add_in_bulk(senders_exponent, z, left, all_receivers)) {
            add_background_one_by_one();
        }
    };

    // False for a cell that is background throughout.
    const auto look_up = [&](u64 dyad, Staged& out) {
        const u32 from = dyads[2 * dyad], to = dyads[2 * dyad + 1];
        const Window of_cell = share.window(cells, dyad);
        if (HAS_BACKGROUND && from != to && !cells.is_live(of_cell)) return false;
        out = {from, to, share.window(actors, from), share.window(actors, to), of_cell};
        return true;
    };

    if (IS_CHOICE) {
        const u32* range = part_starts + 2 * u64(share.step);
        for (u32 dyad = range[0]; dyad < range[1] && share.part == 0; ++dyad) {
            Staged next;
            if (look_up(dyad, next)) visit(next, dyad);
        }
        return share.store(sums, SIDE, tables, steps, parts);
    }

    const u64 end = part_starts[share.part + 1];
    for (u64 first = part_starts[share.part]; first < end; first += BLOCK) {
        const u64 own = first + threadIdx.x;
        const bool is_live = own < end && look_up(own, staged[threadIdx.x]);
        const u32 lanes = __ballot_sync(ALL_LANES, is_live);
        if (threadIdx.x % WARP == 0) live_lanes[threadIdx.x / WARP] = lanes;
        __syncthreads();
#pragma unroll 1
        for (int warp = 0; warp < BLOCK / WARP; ++warp) {
            for (u32 rest = live_lanes[warp]; rest != 0; rest &= rest - 1) {
                const int place = warp * WARP + __ffs(rest) - 1;
                visit(staged[place], first + place);
            }
        }
        __syncthreads();
    }
    share.store(sums, SIDE, tables, steps, parts);
}
