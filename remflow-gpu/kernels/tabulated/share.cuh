// Where a thread of the tabulated sweep stands: its vector of coefficients, its step and its part.

// The first parameters of every kernel. `piece` is the floats of one piece of scratch memory.
#define LAUNCH_PARAMETERS                                                                       \
    const double *records, const u32 *statistics, const Interval *intervals,                    \
        const double *per_spread, const double *betas, u64 coefficients, u64 first_step,        \
        u64 steps, u64 piece, u64 first_part, u64 parts
#define LAUNCH_ARGUMENTS                                                                        \
    records, statistics, intervals, per_spread, betas, coefficients, first_step, steps, piece, \
        first_part, parts

// The intervals whose nodes fill a block.
constexpr int INTERVALS = BLOCK / NODES;

// Which share of a launch a thread has. A block has one part, and THREADS steps or nodes. Blocks that
// read the same piece run side by side, so that it stays in the cache.
template <int THREADS>
struct Share {
    // The steps that a thread stands for.
    static constexpr int STRIDE = AT_NODES ? INTERVALS : 1;

    u64 copy, part, vector, run;
    // The block's steps and the thread's own. Threads past the end repeat the last step or interval.
    u32 first_step, last_step, step;
    // From a table in the first piece to the thread's float of its first line.
    u64 offset;
    // The same to the piece of the thread's interval, and to the first node of that interval.
    u64 interval_offset, nodes_offset;
    // Whether it is the one thread of its part that writes what stays open in the interval.
    bool is_writer;
    const Interval* interval;
    Node node;
    TimePoint point;
    // The record of the block's first step.
    const double* first_record;
    const double* __restrict__ per_spread;

    // `copies` blocks have the same steps and part.
    DEVICE Share(LAUNCH_PARAMETERS, u64 copies = 1) : per_spread(per_spread) {
        const u64 all = (steps + BLOCK - 1) / BLOCK, last = first_step + steps - 1;
        const u64 runs_of_nodes = (all + INTERVALS - 1) / INTERVALS;
        const u64 runs = AT_NODES ? runs_of_nodes : all;
        Digits number{blockIdx.x};
        copy = number.take(copies);
        part = first_part + number.take(parts);
        const u64 within = number.take(BLOCK / THREADS) * THREADS, lane = threadIdx.x % THREADS;
        run = number.take(runs);
        vector = number.rest;
        const u64 first = first_step + (run * BLOCK + within) * STRIDE;
        const u64 own = min(first + lane * STRIDE, last), own_interval = (own - first_step) / BLOCK;
        this->first_step = min(first, AT_NODES ? last / BLOCK * BLOCK : last);
        last_step = min(first + THREADS * STRIDE - 1, last);
        interval = intervals + own / BLOCK;
        step = AT_NODES ? u32(interval->steps[lane % NODES]) : own;
        offset = (vector * runs + run) * piece + within + lane;
        interval_offset = (vector * all + own_interval) * piece;
        nodes_offset = (vector * runs_of_nodes + own_interval / INTERVALS) * piece +
                       own_interval % INTERVALS * NODES;
        is_writer = copy == 0 && threadIdx.x < THREADS && lane % NODES == 0 &&
                    first + lane * STRIDE <= last;
        if (AT_NODES) node = Node(*interval);
        first_record = records + u64(this->first_step) * RECORD;
        point = TimePoint(records + u64(step) * RECORD, statistics, betas + vector * coefficients,
                          coefficients);
    }

    // The interval's own copy of a table that has no float for each step.
    template <class Item>
    DEVICE Item* of_interval(Item* table) const {
        return reinterpret_cast<Item*>(reinterpret_cast<double*>(table) + interval_offset);
    }

    // Whether an owner's raw values change within the thread's interval.
    template <int LEAVES>
    DEVICE bool sees_change(const Versions<LEAVES>& versions, Window window) const {
        return versions.changes(window, step / BLOCK * BLOCK, step / BLOCK * BLOCK + BLOCK - 1);
    }

    template <int FIRST, int END>
    DEVICE bool is_smooth(double weight, const double* z) const {
        double size = 0;
#pragma unroll
        for (int f = FIRST; f < END; ++f) size = fma(per_spread[f - 1], z[f], size);
        return node.is_smooth(weight, size);
    }

    // What the settled rows add to a sum at the thread's step, from the `line` of its nodes.
    DEVICE double settled(const double* line) const {
        double sum = 0;
#pragma unroll
        for (int at = 0; AFTER_NODES && at < NODES; ++at) {
            sum = fma(interval->weights[at][step % BLOCK], line[nodes_offset + at], sum);
        }
        return sum;
    }
};
