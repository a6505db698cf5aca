// How a block looks up a list of cells, and what each weighs at a thread's step.
//
// The host writes a struct for each list. Its cells have the first SIDE entries of z. `fix` computes
// the FIXED values that stand still between two changes, and `features` goes on from those. With a
// background, the common list also has the dyad from each actor to itself, which is no row.

// Splits the weight of the features from FIRST_CELL to END, if those stand still, into a factor that
// holds for all steps of a block and one that holds for all rows of a step.
template <int END>
struct StillWeight {
    static constexpr int ANCHORED = HAS_BACKGROUND ? BACKGROUND : END;

    template <int THREADS>
    static DEVICE double of_row(const Share<THREADS>& share, const double* z) {
        double exponent = 0;
#pragma unroll
        for (int f = FIRST_CELL; f < END; ++f) {
            exponent += (f < ANCHORED ? z[f] - share.first_record[f - 1] : z[f]) * share.point.beta[f];
        }
        return END == FIRST_CELL ? 1 : bounded_exp(exponent);
    }

    template <int THREADS>
    static DEVICE double of_step(const Share<THREADS>& share) {
        double exponent = 0;
#pragma unroll
        for (int f = FIRST_CELL; f < ANCHORED; ++f) {
            exponent += (share.first_record[f - 1] - share.point.anchors[f]) * share.point.beta[f];
        }
        return ANCHORED == FIRST_CELL ? 1 : bounded_exp(exponent);
    }
};

// A row's own weight, and by how much that exceeds its weight in the background.
struct Weights {
    double own, excess;

    DEVICE Weights times(double factor) const { return {factor * own, factor * excess}; }
};

template <class List>
struct CellWalk {
    // If the sums take several slices, each warp of a block has one, for the same steps.
    static constexpr int THREADS = List::SLICES == 1 ? BLOCK : WARP;
    static constexpr int COPIES = (List::SLICES + WARPS - 1) / WARPS;

    // All that is known of a dyad before its features move.
    struct Fixed {
        double values[List::FIXED + 1];
        // The factors of its weights that `StillWeight` gives, where features stand still.
        double own, background;
    };

    // A dyad that one thread has looked up for the whole block.
    struct Staged {
        u32 sender, receiver, dyad;
        union {
            // If it has no change during the block's steps.
            Fixed fixed;
            // If it has one.
            Window window;
        };
    };

    // The staged dyads without a change come first.
    struct Counts {
        int still, all;
    };

    Share<THREADS> share;
    ActorsOfCells actors;
    Versions<List::LEAVES> cells;
    const u32 *__restrict__ dyads, *__restrict__ part_starts;
    const double *__restrict__ of_senders, *__restrict__ of_receivers;
    OpenCells open;
    double of_step = List::IS_STILL    ? StillWeight<List::SIDE>::of_step(share)
                     : Pairs::IS_STILL ? StillWeight<BACKGROUND>::of_step(share)
                                       : 1;

    DEVICE Fixed fix(const double* sender, const double* receiver, const double* cell,
                     bool is_loop) const {
        Fixed fixed;
        double z[SIDE];
        List::fix(sender, receiver, cell, fixed.values);
        List::features(share.point.series, fixed.values, z + FIRST_CELL);
        fixed.own = List::IS_STILL ? StillWeight<List::SIDE>::of_row(share, z) : 1;
        if (HAS_BACKGROUND && is_loop) fixed.own = 0;
        fixed.background = Pairs::IS_STILL ? StillWeight<BACKGROUND>::of_row(share, z) : 0;
        return fixed;
    }

    DEVICE Fixed fix_at_step(const Staged& cell) const {
        return fix(actors.at(cell.sender, share.step), actors.at(cell.receiver, share.step),
                   cells.at(cell.window, share.step), cell.sender == cell.receiver);
    }

    // Returns how many dyads the block's part has.
    DEVICE u32 begin() const {
        if (AFTER_NODES) return open.read(share, part_starts);
        return part_starts[share.part + 1] - part_starts[share.part];
    }

    // Fills `staged` with the part's dyads from `first` on that are not background throughout.
    DEVICE Counts stage(u32 first, u32 size, Staged* staged) const {
        __shared__ int counts[2][WARPS];
        const u32 index = first + threadIdx.x;
        u32 sender = 0, receiver = 0, dyad = 0;
        Window window{}, from{}, to{};
        bool is_live = threadIdx.x < List::STAGED && threadIdx.x < size - first;
        if (is_live) {
            dyad = AFTER_NODES ? open.at(index) : part_starts[share.part] + index;
            sender = dyads[2 * u64(dyad)], receiver = dyads[2 * u64(dyad) + 1];
            window = cells.window(dyad, share.first_step, share.last_step);
            is_live = !HAS_BACKGROUND || sender == receiver || cells.is_live(window);
        }
        if (is_live) {
            from = actors.window(sender, share.first_step, share.last_step);
            to = actors.window(receiver, share.first_step, share.last_step);
        }
        const bool is_still = window.is_still() && from.is_still() && to.is_still();
        const u32 still = __ballot_sync(ALL_LANES, is_live && is_still);
        const u32 changing = __ballot_sync(ALL_LANES, is_live && !is_still);
        const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        if (lane == 0) counts[0][warp] = __popc(still), counts[1][warp] = __popc(changing);
        __syncthreads();
        Counts found{};
        int place = __popc((is_still ? still : changing) & ((1u << lane) - 1));
#pragma unroll
        for (int other = 0; other < WARPS; ++other) {
            found.still += counts[0][other];
            found.all += counts[0][other] + counts[1][other];
            if (other < warp) place += counts[!is_still][other];
        }
        if (is_live) {
            Staged& own = staged[is_still ? place : found.still + place];
            own.sender = sender, own.receiver = receiver, own.dyad = dyad;
            if (is_still) {
                own.fixed = fix(actors.first(from), actors.first(to), cells.first(window),
                                sender == receiver);
            } else {
                own.window = window;
            }
        }
        __syncthreads();
        return found;
    }

    // Fills the cell's part of z. The weights leave out those of the actors.
    DEVICE Weights weigh(const Fixed& cell, double* z) const {
        List::features(share.point.series, cell.values, z + FIRST_CELL);
        const double of_pair = share.point.template centre<FIRST_CELL, BACKGROUND>(z);
        const double of_cell = share.point.template centre<BACKGROUND, List::SIDE>(z);
        const double exponent = PAIR_FEATURES > 0 ? of_pair + of_cell : of_cell;
        const double own = cell.own * (List::IS_STILL ? of_step : bounded_exp(exponent));
        if (!HAS_BACKGROUND) return {own, own};
        if (PAIR_FEATURES == 0) return {own, own - 1};
        return {own, own - (Pairs::IS_STILL ? cell.background * of_step : bounded_exp(of_pair))};
    }

    // At the nodes, whether a cell with these whole weights is left to the steps of the interval.
    // The sum of its weight and its weight in the background bounds what it adds or takes away.
    DEVICE bool stays_open(const Staged& cell, bool is_still, Weights weights, const double* z) const {
        if (!AT_NODES) return false;
        const double both = 2 * weights.own - weights.excess;
        if (!share.template is_smooth<FIRST_CELL, List::SIDE>(both, z)) return true;
        const auto changes = [&](u32 actor) { return share.sees_change(actors, actors.whole(actor)); };
        return !is_still &&
               (share.sees_change(cells, cell.window) || changes(cell.sender) || changes(cell.receiver));
    }

    DEVICE void leave_open(const Staged& cell) {
        if (share.is_writer) open.add(share, part_starts, cell.dyad, cell.sender, cell.receiver);
    }

    DEVICE const double* table_of_sender(const Staged& cell) const {
        return of_senders + share.offset + u64(cell.sender) * SENDER_LINES * BLOCK;
    }

    DEVICE const double* table_of_receiver(const Staged& cell) const {
        return of_receivers + share.offset + u64(cell.receiver) * RECEIVER_LINES * BLOCK;
    }
};
