// The features of one row block at one time point.
//
// z = (1, sender features, receiver features, cell features). The host sets where the last two
// start, and writes the three functions that compute them from raw values.

constexpr int FIRST_SENDER = 1;

struct TimePoint {
    // Both are indexed like z.
    double beta[SIDE], anchors[SIDE];
    double series[SERIES + 1];

    TimePoint() = default;

    // `record` holds an anchor for each feature, and then the series over time.
    DEVICE TimePoint(const double* record, const u32* statistics, const double* coefficients,
                     u64 count) {
#pragma unroll UNROLLED
        for (int f = 1; f < SIDE; ++f) {
            // A feature of no statistic is the log of how many times a dyad is a row.
            beta[f] = statistics[f - 1] < count ? coefficients[statistics[f - 1]] : 1;
            anchors[f] = HAS_BACKGROUND && f >= FIRST_CELL + PAIR_FEATURES ? 0 : record[f - 1];
        }
#pragma unroll
        for (int s = 0; s < SERIES; ++s) series[s] = record[SIDE - 1 + s];
    }

    // Each of these fills its part of z, less the anchors, and returns its part of the exponent.

    DEVICE double sender(const double* actor, double* z) const {
        sender_features(series, actor, actor, nullptr, z + FIRST_SENDER);
        return centre<FIRST_SENDER, FIRST_RECEIVER>(z);
    }

    DEVICE double receiver(const double* actor, double* z) const {
        receiver_features(series, actor, actor, nullptr, z + FIRST_RECEIVER);
        return centre<FIRST_RECEIVER, FIRST_CELL>(z);
    }

    DEVICE double cell(const double* sender, const double* receiver, const double* cell,
                       double* z) const {
        cell_features(series, sender, receiver, cell, z + FIRST_CELL);
        return centre<FIRST_CELL, SIDE>(z);
    }

    template <int FIRST, int END>
    DEVICE double centre(double* z) const {
        double exponent = 0;
#pragma unroll UNROLLED
        for (int f = FIRST; f < END; ++f) {
            z[f] -= anchors[f];
            exponent += z[f] * beta[f];
        }
        return exponent;
    }
};

constexpr int RECORD = SIDE - 1 + SERIES;

// On a background row, each entry of z before FIRST_CELL is the product of these two.

DEVICE double senders_factor(const double* z, int index) {
    return index < FIRST_RECEIVER ? z[index] : 1;
}

DEVICE double receivers_factor(const double* z, int index) {
    return index >= FIRST_RECEIVER && index < FIRST_CELL ? z[index] : 1;
}
