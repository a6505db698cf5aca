// The sums over a list of cells, each less the background row that it replaces.
//
// The host writes a struct for each list. Its cells have the first SIDE entries of z. `fix` computes
// the FIXED values that stand still between two changes, and `features` goes on from those. With a
// background, the common list also has the dyad from each actor to itself, which is no row.

constexpr int WARPS = BLOCK / WARP;

template <class List>
struct CellWalk {
    // If the sums take several slices, each warp of a block has one, for the same steps.
    static constexpr int STEPS = List::SLICES == 1 ? BLOCK : WARP;
    static constexpr int COPIES = (List::SLICES + WARPS - 1) / WARPS;

    // A dyad that one thread has looked up for the whole block.
    struct Staged {
        u32 sender, receiver;
        Window window;
        // Whether `fixed` holds for all steps of the block.
        u32 is_still;
        double fixed[List::FIXED + 1];
    };

    // A row's own weight, and by how much that exceeds its weight in the background.
    struct Weights {
        double own, excess;
    };

    Share<STEPS> share;
    ActorsOfCells actors;
    Versions<List::LEAVES> cells;
    const u32 *__restrict__ dyads, *__restrict__ part_starts;
    const double *__restrict__ of_senders, *__restrict__ of_receivers;

    // Fills `staged` with the dyads from `first` on that are not background throughout.
    DEVICE int stage(u32 first, u32 end, Staged* staged) const {
        __shared__ int counts[WARPS];
        const u64 dyad = u64(first) + threadIdx.x;
        u32 sender = 0, receiver = 0;
        Window window{};
        bool is_live = threadIdx.x < List::STAGED && dyad < end;
        if (is_live) {
            sender = dyads[2 * dyad], receiver = dyads[2 * dyad + 1];
            window = cells.window(dyad, share.first_step, share.last_step);
            is_live = !HAS_BACKGROUND || sender == receiver || cells.is_live(window);
        }
        const u32 lanes = __ballot_sync(ALL_LANES, is_live);
        const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        if (lane == 0) counts[warp] = __popc(lanes);
        __syncthreads();
        int count = 0, place = __popc(lanes & ((1u << lane) - 1));
#pragma unroll
        for (int other = 0; other < WARPS; ++other) {
            count += counts[other];
            if (other < warp) place += counts[other];
        }
        if (is_live) {
            const Window from = actors.window(sender, share.first_step, share.last_step);
            const Window to = actors.window(receiver, share.first_step, share.last_step);
            Staged& own = staged[place];
            own.sender = sender, own.receiver = receiver, own.window = window;
            own.is_still = window.is_still() && from.is_still() && to.is_still();
            List::fix(actors.first(from), actors.first(to), cells.first(window), own.fixed);
        }
        __syncthreads();
        return count;
    }

    // Fills the cell's part of z.
    DEVICE Weights weigh(const Staged& cell, double of_actors, double* z) const {
        double fixed[List::FIXED + 1];
        if (cell.is_still) {
#pragma unroll
            for (int at = 0; at < List::FIXED; ++at) fixed[at] = cell.fixed[at];
        } else {
            List::fix(actors.at(cell.sender, share.step), actors.at(cell.receiver, share.step),
                      cells.at(cell.window, share.step), fixed);
        }
        List::features(share.point.series, fixed, z + FIRST_CELL);
        const double of_pair = share.point.template centre<FIRST_CELL, BACKGROUND>(z);
        const double of_cell = share.point.template centre<BACKGROUND, List::SIDE>(z);
        const double factor = bounded_exp(of_pair + of_cell);
        if (!HAS_BACKGROUND) return {of_actors * factor, of_actors * factor};
        const double own = cell.sender == cell.receiver ? 0 : factor;
        return {of_actors * own, of_actors * (own - (PAIR_FEATURES > 0 ? exp(of_pair) : 1))};
    }

    DEVICE const double* table_of_sender(const Staged& cell) const {
        return of_senders + share.offset + u64(cell.sender) * SENDER_LINES * BLOCK;
    }

    DEVICE const double* table_of_receiver(const Staged& cell) const {
        return of_receivers + share.offset + u64(cell.receiver) * RECEIVER_LINES * BLOCK;
    }

    // Each thread has all sums of its step. Those with the sender's features wait for its last cell.
    DEVICE void sum_whole(Staged* staged, double* out) const {
        Slice<List::SIDE, 1> all(0);
        double z[SIDE] = {1}, of_sender[SIDE] = {};
        const auto end_sender = [&] {
            each_entry<List::SIDE>([&](int row, int column) {
                if (column >= FIRST_RECEIVER) return;
                const double sum = row < FIRST_RECEIVER ? of_sender[0] * z[row] : of_sender[row];
                all.sums[entry_at(row, column)] += column == 0 ? sum : sum * z[column];
            });
#pragma unroll
            for (int row = 0; row < List::SIDE; ++row) of_sender[row] = 0;
        };

        // These are asked for one cell ahead, which hides the wait for memory.
        double senders_weight, receiver[RECEIVER_LINES];
        const auto request = [&](const Staged& cell) {
            senders_weight = table_of_sender(cell)[0];
#pragma unroll
            for (int k = 0; k < RECEIVER_LINES; ++k) receiver[k] = table_of_receiver(cell)[k * BLOCK];
        };

        u32 sender = ~0u;
        const u32 end = part_starts[share.part + 1];
        for (u64 first = part_starts[share.part]; first < end; first += List::STAGED) {
            const int count = stage(first, end, staged);
            if (count > 0) request(staged[0]);
#pragma unroll 1
            for (int at = 0; at < count; ++at) {
                const Staged& cell = staged[at];
                const double of_actors = senders_weight * receiver[0];
#pragma unroll
                for (int k = 1; k < RECEIVER_LINES; ++k) z[FIRST_RECEIVER + k - 1] = receiver[k];
                request(staged[min(at + 1, count - 1)]);
                if (SENDER_LINES > 1 && cell.sender != sender) {
                    end_sender();
                    sender = cell.sender;
#pragma unroll
                    for (int k = 1; k < SENDER_LINES; ++k) z[k] = table_of_sender(cell)[k * BLOCK];
                }
                const Weights weights = weigh(cell, of_actors, z);
                of_sender[0] += weights.excess;
                each_entry<List::SIDE>([&](int row, int column) {
                    if (row < FIRST_RECEIVER) return;
                    const double left = (row < BACKGROUND ? weights.excess : weights.own) * z[row];
                    if (column == 0) of_sender[row] += left;
                    if (column >= FIRST_RECEIVER) all.sums[entry_at(row, column)] += left * z[column];
                });
            }
        }
        end_sender();
        all.store(out);
    }

    // Each warp computes one row, and then adds the rows of all warps to its slice.
    DEVICE void sum_in_slices(Staged* staged, double* out) const {
        // A row has its excess weight, its features and its own weight.
        __shared__ double rows[WARPS][List::SIDE + 1][WARP];
        const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        Slice<List::SIDE, List::SLICES> slice(share.copy * WARPS + warp);

        const u32 end = part_starts[share.part + 1];
        for (u64 first = part_starts[share.part]; first < end; first += List::STAGED) {
            const int count = stage(first, end, staged);
            for (int done = 0; done < count; done += WARPS) {
                if (done + warp < count) {
                    const Staged& cell = staged[done + warp];
                    const double *sender = table_of_sender(cell), *receiver = table_of_receiver(cell);
                    double z[SIDE];
#pragma unroll
                    for (int k = 1; k < FIRST_CELL; ++k) {
                        z[k] = k < FIRST_RECEIVER ? sender[k * BLOCK]
                                                  : receiver[(1 + k - FIRST_RECEIVER) * BLOCK];
                    }
                    const Weights weights = weigh(cell, sender[0] * receiver[0], z);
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
                }
                __syncthreads();
            }
        }
        slice.store(out);
    }

    DEVICE void sum(double* of_parts) const {
        __shared__ Staged staged[List::STAGED];
        double* out = of_parts + share.offset + share.part * entries(List::SIDE) * BLOCK;
        if constexpr (List::SLICES == 1) {
            sum_whole(staged, out);
        } else {
            sum_in_slices(staged, out);
        }
    }
};

// `dyads` holds a sender and a receiver for each, and `part_starts` the first dyad of each part.
#define CELL_PARAMETERS                                                                         \
    LAUNCH_PARAMETERS, const u32 *part_starts, const u32 *actor_starts, const u32 *actor_since, \
        const double *actor_values, const u32 *cell_starts, const u32 *cell_since,              \
        const double *cell_values, const u32 *dyads, const double *of_senders,                  \
        const double *of_receivers, double *of_parts

template <class List>
DEVICE void sum_cells(CELL_PARAMETERS) {
    const CellWalk<List> walk{{LAUNCH_ARGUMENTS, CellWalk<List>::COPIES},
                              {actor_starts, actor_since, actor_values},
                              {cell_starts, cell_since, cell_values},
                              dyads, part_starts, of_senders, of_receivers};
    if constexpr (List::IS_USED) walk.sum(of_parts);
}

#define CELL_ARGUMENTS                                                                  \
    LAUNCH_ARGUMENTS, part_starts, actor_starts, actor_since, actor_values, cell_starts, \
        cell_since, cell_values, dyads, of_senders, of_receivers, of_parts

KERNEL common_cell_sums(CELL_PARAMETERS) { sum_cells<Common>(CELL_ARGUMENTS); }

KERNEL rare_cell_sums(CELL_PARAMETERS) { sum_cells<Rare>(CELL_ARGUMENTS); }
