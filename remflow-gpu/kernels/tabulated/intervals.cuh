// Interpolation in time, over intervals of BLOCK steps.
//
// The sweep then runs twice. AT_NODES, a thread has one of the NODES nodes of an interval, and sums
// the actors and cells that are smooth there. Those are *settled*. AFTER_NODES, a thread has a step.
// It reads the sums of the settled ones off their polynomials, and adds the others, which are *open*.

struct Interval {
    double steps[NODES];
    // The weights of the nodes in the two highest terms of a polynomial. If NaN, all stays open.
    double tail[2][NODES];
    // Their weights in its value at each step.
    double weights[NODES][BLOCK];
};

// What the steps of an interval need of an actor. An open cell reads the tables of its two ends.
struct Need {
    bool is_open, is_read;
};

// One node of an interval. The nodes are in neighbouring lanes.
struct Node {
    // The weight of this node in one of the two terms, which half of the lanes sum, and in the other.
    double own, other;

    Node() = default;

    DEVICE Node(const Interval& interval) {
        const int node = threadIdx.x % NODES, term = node / (NODES / 2);
        own = interval.tail[term][node], other = interval.tail[1 - term][node];
    }

    // Whether the polynomial serves a row, the same at all nodes. `size` is the sum of the row's
    // features, each over its spread, so that one function stands for its weight and its moments.
    DEVICE bool is_smooth(double weight, double size) const {
        const double value = weight * fma(size, size + 1, 1.0);
        double term = fma(own, value, __shfl_xor_sync(ALL_LANES, other * value, NODES / 2));
#pragma unroll
        for (int gap = NODES / 4; gap > 0; gap /= 2) term += __shfl_xor_sync(ALL_LANES, term, gap);
        const double tail = fabs(term) + fabs(__shfl_xor_sync(ALL_LANES, term, NODES / 2));
        const u32 rough = __ballot_sync(ALL_LANES, !(tail <= TOLERANCE * value));
        return (rough >> (threadIdx.x % WARP / NODES * NODES) & ((1u << NODES) - 1)) == 0;
    }
};
