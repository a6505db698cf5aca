// What the kernels of the tabulated sweep share.
//
// They add up weights without a shift and subtract without a check. The last of them marks the
// steps at which that has failed, and the general sweep does those again. A weight that is too
// large is NaN, which reaches the step's total and so marks the step.
//
// Each run of BLOCK steps has a piece of scratch memory for each vector of coefficients. It is made
// of lines with one float for each step, and a table is some consecutive lines of it.

// The entries of z that a background row has.
constexpr int BACKGROUND = FIRST_CELL + PAIR_FEATURES;

constexpr int WARPS = BLOCK / WARP;

typedef Versions<CELLS_ACTOR_LEAVES> ActorsOfCells;

// The sums of products of z are a packed matrix, or for the score its first column.

DEVICE constexpr int entries(int side) { return IS_SCORE ? side : packed_length(side); }

DEVICE constexpr int entry_at(int row, int column) {
    return IS_SCORE ? row + column : packed_at(row, column);
}

template <int LENGTH, class Visit>
DEVICE void each_entry(Visit visit) {
#pragma unroll
    for (int row = 0; row < LENGTH; ++row) {
#pragma unroll
        for (int column = 0; column < (IS_SCORE ? 1 : LENGTH); ++column) {
            if (column <= row) visit(row, column);
        }
    }
}

// One of SLICES equal runs of the entries. Each slice has code of its own, so that the sums stay
// in registers.
template <int LENGTH, int SLICES>
struct Slice {
    static constexpr int SIZE = (entries(LENGTH) + SLICES - 1) / SLICES;

    int number;
    double sums[SIZE];

    DEVICE Slice(int number) : number(number), sums{} {}

    // weight(r) is what the products of z(r) with the earlier entries of z count for.
    template <class Weight, class Row>
    DEVICE void add(Weight weight, Row z) {
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice) {
            if (SLICES > 1 && slice != number) continue;
            each_entry<LENGTH>([&](int row, int column) {
                const int entry = entry_at(row, column);
                if (entry / SIZE == slice) sums[entry % SIZE] += weight(row) * z(row) * z(column);
            });
        }
    }

    DEVICE void store(double* table) const {
#pragma unroll
        for (int at = 0; at < SIZE; ++at) {
            const int entry = number * SIZE + at;
            if (entry < entries(LENGTH)) table[entry * BLOCK] = sums[at];
        }
    }
};
