// Weighted sums of the products of z = (1, features), held in one thread's registers.
//
// The host sets SIDE, the length of z, and TILE. If they are equal, one thread holds the whole
// matrix. Otherwise it holds one square tile, and other threads visit the same rows for the rest.
//
// In memory, a table of sums has one line of `slots` floats for the log of the factor that the
// weights leave out, and then one for each packed entry.

constexpr bool IS_FUSED = TILE == SIDE;
constexpr int TILES = packed_length((SIDE + TILE - 1) / TILE);

// Arrays stay in registers only if the loops over them are unrolled.
constexpr int UNROLLED = IS_FUSED ? SIDE : 1;

// No weight exceeds exp(HEADROOM), which even a float32 holds.
constexpr double HEADROOM = 30;

DEVICE constexpr u64 table_lines(int side) { return 1 + packed_length(side); }

struct Sums {
    // Weights are exp(exponent - shift).
    double shift;
    double total;
    double at[TILE][TILE];
    Entry tile;

    DEVICE Sums(int tile_number, double first_shift)
        : shift(first_shift), total(0), at{}, tile(IS_FUSED ? Entry{0, 0} : unpacked(tile_number)) {}

    // Calls visit(r, c, row, column) for at[r][c], the sum of z[row] z[column].
    template <class Visit>
    DEVICE void each(Visit visit) const {
#pragma unroll
        for (int r = 0; r < TILE; ++r) {
#pragma unroll
            for (int c = 0; c < TILE; ++c) {
                if (!IS_FUSED || c <= r) visit(r, c, tile.row * TILE + r, tile.column * TILE + c);
            }
        }
    }

    // Adds one row. z(index) is its entry of (1, features).
    template <class Row>
    DEVICE void add(double weight, Row z) {
        double left[TILE], right[TILE];
#pragma unroll
        for (int k = 0; k < TILE; ++k) {
            left[k] = weight * z(min(tile.row * TILE + k, SIDE - 1));
            right[k] = z(min(tile.column * TILE + k, SIDE - 1));
        }
        total += weight;
        each([&](int r, int c, int, int) { at[r][c] += left[r] * right[c]; });
    }

    DEVICE bool has_room_for(double exponent) const { return !(exponent - shift > HEADROOM); }

    // Returns the factor by which the sums shrank.
    DEVICE double shift_to(double higher) {
        const double factor = exp(shift - higher);
        shift = higher;
        total *= factor;
        each([&](int r, int c, int, int) { at[r][c] *= factor; });
        return factor;
    }

    // Writes the entries among the first `side` of z into the slot that `table` points to.
    DEVICE void store(double* table, u64 slots, int side) const {
        if (tile.row == 0) table[0] = shift;
        each([&](int r, int c, int row, int column) {
            if (column <= row && row < side) table[(1 + packed_at(row, column)) * slots] = at[r][c];
        });
    }

    DEVICE void load(const double* table, u64 slots, int side) {
        shift = table[0];
        total = table[slots];
        each([&](int r, int c, int row, int column) {
            at[r][c] = max(row, column) < side ? table[(1 + packed_at(row, column)) * slots] : 0;
        });
    }
};
