// The sums over a list of cells, each less the background row that it replaces.

// All sums of one step, in one thread. Those with the sender's features wait for its last cell.
template <class List>
struct WholeSums {
    using Walk = CellWalk<List>;
    using Staged = typename Walk::Staged;

    Slice<List::SIDE, 1> all{0};
    u32 sender = ~0u;
    double senders_z[FIRST_RECEIVER] = {1}, of_sender[List::SIDE] = {};

    DEVICE void end_sender() {
        each_entry<List::SIDE>([&](int row, int column) {
            if (column >= FIRST_RECEIVER) return;
            const double sum = row < FIRST_RECEIVER ? of_sender[0] * senders_z[row] : of_sender[row];
            all.sums[entry_at(row, column)] += column == 0 ? sum : sum * senders_z[column];
        });
#pragma unroll
        for (int row = 0; row < List::SIDE; ++row) of_sender[row] = 0;
    }

    DEVICE void add_row(Weights weights, const double* z) {
        of_sender[0] += weights.excess;
        each_entry<List::SIDE>([&](int row, int column) {
            if (row < FIRST_RECEIVER) return;
            const double left = (row < BACKGROUND ? weights.excess : weights.own) * z[row];
            if (column == 0) of_sender[row] += left;
            if (column >= FIRST_RECEIVER) all.sums[entry_at(row, column)] += left * z[column];
        });
    }

    // All COUNT dyads are loaded and weighed before the first is added, so that their waits overlap.
    template <int COUNT, bool IS_STILL>
    DEVICE void add(Walk& walk, const Staged* cells) {
        double z[COUNT][SIDE], of_senders[COUNT], of_receivers[COUNT];
        Weights weights[COUNT];
        bool is_open[COUNT];
#pragma unroll
        for (int at = 0; at < COUNT; ++at) {
            const double* receiver = walk.table_of_receiver(cells[at]);
            of_senders[at] = walk.table_of_sender(cells[at])[0], of_receivers[at] = receiver[0];
#pragma unroll
            for (int k = 1; k < RECEIVER_LINES; ++k) z[at][FIRST_RECEIVER + k - 1] = receiver[k * BLOCK];
        }
#pragma unroll
        for (int at = 0; at < COUNT; ++at) {
            weights[at] = walk.weigh(IS_STILL ? cells[at].fixed : walk.fix_at_step(cells[at]), z[at])
                              .times(of_senders[at] * of_receivers[at]);
            is_open[at] = walk.stays_open(cells[at], IS_STILL, weights[at], z[at]);
        }
#pragma unroll
        for (int at = 0; at < COUNT; ++at) {
            if (SENDER_LINES > 1 && cells[at].sender != sender) {
                end_sender();
                sender = cells[at].sender;
                const double* table = walk.table_of_sender(cells[at]);
#pragma unroll
                for (int k = 1; k < SENDER_LINES; ++k) senders_z[k] = table[k * BLOCK];
            }
            add_row(is_open[at] ? Weights{} : weights[at], z[at]);
            if (is_open[at]) walk.leave_open(cells[at]);
        }
    }

    DEVICE void sum(Walk& walk, Staged* staged, double* out) {
        const u32 size = walk.begin();
        for (u32 first = 0; first < size; first += min(size - first, u32(List::STAGED))) {
            const auto [still, count] = walk.stage(first, size, staged);
            int at = 0;
#pragma unroll 1
            for (; at + List::AT_ONCE <= still; at += List::AT_ONCE) {
                add<List::AT_ONCE, true>(walk, staged + at);
            }
#pragma unroll 1
            for (; at < still; ++at) add<1, true>(walk, staged + at);
#pragma unroll 1
            for (; at < count; ++at) add<1, false>(walk, staged + at);
        }
        end_sender();
        all.store(out);
    }
};

// Each warp computes one row, and then adds the rows of all warps to its slice.
template <class List>
DEVICE void sum_in_slices(CellWalk<List>& walk, typename CellWalk<List>::Staged* staged, double* out) {
    // A row has its excess weight, its features and its own weight.
    __shared__ double rows[WARPS][List::SIDE + 1][WARP];
    __shared__ bool is_open[WARPS][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    Slice<List::SIDE, List::SLICES> slice(walk.share.copy * WARPS + warp);

    const u32 size = walk.begin();
    for (u32 first = 0; first < size; first += min(size - first, u32(List::STAGED))) {
        const auto [still, count] = walk.stage(first, size, staged);
        for (int done = 0; done < count; done += WARPS) {
            if (done + warp < count) {
                const auto& cell = staged[done + warp];
                const double* sender = walk.table_of_sender(cell);
                const double* receiver = walk.table_of_receiver(cell);
                double z[SIDE];
#pragma unroll
                for (int k = 1; k < FIRST_CELL; ++k) {
                    z[k] = k < FIRST_RECEIVER ? sender[k * BLOCK]
                                              : receiver[(1 + k - FIRST_RECEIVER) * BLOCK];
                }
                const double of_actors = sender[0] * receiver[0];
                const bool is_still = done + warp < still;
                Weights weights =
                    walk.weigh(is_still ? cell.fixed : walk.fix_at_step(cell), z).times(of_actors);
                if (AT_NODES) is_open[warp][lane] = walk.stays_open(cell, is_still, weights, z);
                if (AT_NODES && is_open[warp][lane]) weights = {};
                z[0] = weights.excess;
#pragma unroll
                for (int k = 0; k < List::SIDE; ++k) rows[warp][k][lane] = z[k];
                rows[warp][List::SIDE][lane] = weights.own;
            }
            __syncthreads();
#pragma unroll 1
            for (int row = 0; row < min(WARPS, count - done); ++row) {
                slice.add([&](int k) { return rows[row][k < BACKGROUND ? 0 : List::SIDE][lane]; },
                          [&](int k) { return k == 0 ? 1.0 : rows[row][k][lane]; });
                if (AT_NODES && is_open[row][lane]) walk.leave_open(staged[done + row]);
            }
            __syncthreads();
        }
    }
    slice.store(out);
}

// `dyads` holds a sender and a receiver for each, and `part_starts` the first dyad of each part.
#define CELL_PARAMETERS                                                                         \
    LAUNCH_PARAMETERS, const u32 *part_starts, const u32 *actor_starts, const u32 *actor_since, \
        const double *actor_values, const u32 *cell_starts, const u32 *cell_since,              \
        const double *cell_values, const u32 *dyads, const double *of_senders,                  \
        const double *of_receivers, u32 *open_dyads, u32 *open_sizes, Need *senders_needs,      \
        Need *receivers_needs, double *of_parts

template <class List>
DEVICE void sum_cells(CELL_PARAMETERS) {
    CellWalk<List> walk{{LAUNCH_ARGUMENTS, CellWalk<List>::COPIES},
                        {actor_starts, actor_since, actor_values},
                        {cell_starts, cell_since, cell_values},
                        dyads, part_starts, of_senders, of_receivers,
                        {open_dyads, open_sizes, senders_needs, receivers_needs}};
    __shared__ typename CellWalk<List>::Staged staged[List::STAGED];
    double* out = of_parts + walk.share.offset + walk.share.part * entries(List::SIDE) * BLOCK;
    if constexpr (List::SLICES == 1) {
        WholeSums<List>().sum(walk, staged, out);
    } else {
        sum_in_slices(walk, staged, out);
    }
    walk.open.close(walk.share);
}

#define CELL_ARGUMENTS                                                                  \
    LAUNCH_ARGUMENTS, part_starts, actor_starts, actor_since, actor_values, cell_starts, \
        cell_since, cell_values, dyads, of_senders, of_receivers, open_dyads, open_sizes, \
        senders_needs, receivers_needs, of_parts

KERNEL common_cell_sums(CELL_PARAMETERS) { sum_cells<Common>(CELL_ARGUMENTS); }

KERNEL rare_cell_sums(CELL_PARAMETERS) {
    if constexpr (Rare::IS_USED) sum_cells<Rare>(CELL_ARGUMENTS);
}
