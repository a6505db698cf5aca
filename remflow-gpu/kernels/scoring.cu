// From an evaluator's sums to value, score and information, for any number of statistics.
//
// Each thread makes one entry of one packed matrix for one time point. Entry (0, 0) is the scalar
// (a log total, or the value), (k + 1, 0) the vector and (k + 1, l + 1) the matrix. The formulas
// are those of the core's `Moments` and `Scoring`. The host sets ROUNDING and the numbers of the rules.

// A thread's place in an array of vectors by lines by steps.
struct Place {
    u64 step, line, vector;

    DEVICE Place(u64 steps, u64 lines) {
        Digits number{thread_number()};
        step = number.take(steps);
        line = number.take(lines);
        vector = number.rest;
    }
};

// Brings the parts of each step to one scale and adds them in order. Step s has the slots from
// part_starts[s] to part_starts[s + 1], counted from part_starts[0]. `earlier` is null, or the
// merged sums of other parts of the same steps. If there are `marks`, other steps are left alone.
KERNEL merge_parts(const double* __restrict__ tables, const u64* __restrict__ part_starts,
                   u64 steps, u64 lines, u64 vectors, const double* __restrict__ earlier,
                   const u32* __restrict__ marks, double* __restrict__ merged) {
    const Place place(steps, lines);
    if (place.vector >= vectors) return;
    if (marks && !(marks[mark_word(place.vector, steps, place.step)] >> place.step % WARP & 1)) return;
    const u64 slots = part_starts[steps] - part_starts[0];
    const u64 parts = part_starts[place.step + 1] - part_starts[place.step];
    const double* shifts =
        tables + place.vector * lines * slots + (part_starts[place.step] - part_starts[0]);
    const double* sums = shifts + place.line * slots;

    double top = -1e308, sum = 0;
    for (u64 part = 0; part < parts; ++part) top = fmax(top, shifts[part]);
    if (earlier) {
        const double shift = earlier[place.vector * lines * steps + place.step];
        top = fmax(top, shift);
        sum = shift == top ? earlier[thread_number()] : earlier[thread_number()] * exp(shift - top);
    }
    for (u64 part = 0; part < parts; ++part) {
        sum += shifts[part] == top ? sums[part] : sums[part] * exp(shifts[part] - top);
    }
    merged[thread_number()] = place.line == 0 ? top : sum;
}

// One row block's merged sums at one step, read by statistic.
struct FeatureSums {
    const double* sums;
    u64 steps;
    // For each statistic, the entries of z that add up to it: at most ROLES, and then 0.
    const u32* features;
    double per_weight;

    DEVICE double mean_of(int f, int g) const { return sums[packed_at(f, g) * steps] * per_weight; }

    template <class Term>
    DEVICE double over(int k, Term term) const {
        double sum = 0;
        for (int role = 0; role < ROLES; ++role) {
            const int f = features[k * ROLES + role];
            if (f != 0) sum += term(f);
        }
        return sum;
    }

    DEVICE double mean(int k) const {
        return over(k, [&](int f) { return mean_of(f, 0); });
    }

    DEVICE double squares(int k) const {
        return over(k, [&](int f) { return fabs(mean_of(f, f)); });
    }

    DEVICE double covariance(int k, int l) const {
        return over(k, [&](int f) {
            return over(l, [&](int g) { return mean_of(f, g) - mean_of(f, 0) * mean_of(g, 0); });
        });
    }

    // Features may cancel to a constant, which must come out as one, not as noise.
    DEVICE bool is_constant(int k) const {
        const double size = squares(k);
        return size > 0 && isfinite(size) && covariance(k, k) <= ROUNDING * size;
    }
};

// `offsets` holds the statistics of a row whose features are 0, `offset_stride` apart.
KERNEL row_block_moments(const double* __restrict__ merged, u64 lines, const u32* __restrict__ features,
                     const double* __restrict__ offsets, u64 offset_stride, u64 is_mirrored,
                     const double* __restrict__ betas, u64 statistics, u64 steps, u64 vectors,
                     double* __restrict__ moments) {
    const Place place(steps, packed_length(statistics + 1));
    if (place.vector >= vectors) return;
    const double* table = merged + place.vector * lines * steps + place.step;
    const FeatureSums sums{table + steps, steps, features, 1 / table[steps]};
    const double* offset = offsets + place.step * offset_stride;
    const Entry entry = unpacked(place.line);
    const int k = entry.row - 1, l = entry.column - 1;

    double moment;
    if (k < 0) {
        double exponent = 0;
        for (u64 j = 0; j < statistics; ++j) {
            exponent += offset[j] * betas[place.vector * statistics + j];
        }
        moment = log(is_mirrored ? table[steps] / 2 : table[steps]) + table[0] + exponent;
    } else if (l < 0) {
        moment = offset[k] + sums.mean(k);
        if (sums.is_constant(k) && fabs(moment) <= ROUNDING * sqrt(sums.squares(k))) moment = 0;
    } else {
        moment = sums.is_constant(k) || sums.is_constant(l) ? 0 : sums.covariance(k, l);
    }
    moments[thread_number()] = moment;
}

// What one entry needs of the moments of all row blocks together.
struct Moments {
    double log_total, mean_k, mean_l, covariance;

    // `at` points to the log total of a row block. An index of -1 reads nothing of meaning.
    DEVICE Moments(const double* at, u64 steps, int k, int l)
        : log_total(at[0]),
          mean_k(at[packed_at(k + 1, 0) * steps]),
          mean_l(at[packed_at(l + 1, 0) * steps]),
          covariance(at[packed_at(k + 1, l + 1) * steps]) {}

    DEVICE void merge(const Moments& other) {
        const double gap = other.log_total - log_total;
        const double own = 1 / (1 + exp(gap)), theirs = 1 / (1 + exp(-gap));
        log_total = fmax(log_total, other.log_total) + log1p(exp(-fabs(gap)));
        covariance = own * covariance + theirs * other.covariance +
                     own * theirs * (other.mean_k - mean_k) * (other.mean_l - mean_l);
        mean_k = own * mean_k + theirs * other.mean_k;
        mean_l = own * mean_l + theirs * other.mean_l;
    }
};

// The events of one step as rows of statistics, and the row from which the moments are measured.
struct Events {
    const double *rows, *reference;
    u64 count, statistics;
    const double* beta;

    DEVICE const double* at(u64 event) const { return rows + event * statistics; }

    DEVICE double exponent(const double* row, const double* origin) const {
        double sum = 0;
        for (u64 j = 0; j < statistics; ++j) sum += (row[j] - origin[j]) * beta[j];
        return sum;
    }

    DEVICE double value(const double* row, int k, const double* origin) const {
        return k < 0 ? 0 : row[k] - origin[k];
    }

    // Their share of the value if k is -1, and else of the score.
    DEVICE double sum(int k, const double* origin) const {
        double sum = 0;
        for (u64 event = 0; event < count; ++event) {
            sum += k < 0 ? exponent(at(event), origin) : value(at(event), k, origin);
        }
        return sum;
    }
};

// Each of the three rules gives the risk set's term, or a derivative of it by β_k and β_l.

DEVICE double rates(const Events& events, const Moments& set, int k, int l, const double* centre,
                    double waiting_time) {
    const double expected = waiting_time * exp(events.exponent(events.reference, centre) + set.log_total);
    const double mean_k = events.value(events.reference, k, centre) + set.mean_k;
    const double mean_l = events.value(events.reference, l, centre) + set.mean_l;
    return expected * (k < 0 ? 1 : l < 0 ? mean_k : set.covariance + mean_k * mean_l);
}

DEVICE double multinomial(const Events& events, const Moments& set, int k, int l) {
    return events.count * (k < 0 ? set.log_total : l < 0 ? set.mean_k : set.covariance);
}

DEVICE double efron(const Events& events, const Moments& set, int k, int l) {
    double share = 0, first_k = 0, first_l = 0, second = 0, sum = 0;
    for (u64 event = 0; event < events.count; ++event) {
        const double probability = exp(events.exponent(events.at(event), events.reference) - set.log_total);
        const double at_k = events.value(events.at(event), k, events.reference) - set.mean_k;
        const double at_l = events.value(events.at(event), l, events.reference) - set.mean_l;
        share += probability;
        first_k += probability * at_k;
        first_l += probability * at_l;
        second += probability * at_k * at_l;
    }
    for (u64 draw = 0; draw < events.count; ++draw) {
        const double lost = double(draw) / events.count, left = 1 - lost * share;
        const double odds = lost / left;
        sum += k < 0   ? set.log_total + log(left)
               : l < 0 ? set.mean_k - odds * first_k
                       : set.covariance / left - odds * second - odds * odds * first_k * first_l;
    }
    return sum;
}

// `moments` holds those of one row block after another.
KERNEL score_steps(const double* __restrict__ moments, u64 row_blocks, const u32* __restrict__ rules,
                   const double* __restrict__ waiting_times, const double* __restrict__ rows,
                   const u64* __restrict__ event_starts, const double* __restrict__ references,
                   const double* __restrict__ centre,
                   const double* __restrict__ betas, u64 statistics, u64 steps, u64 vectors,
                   double* __restrict__ shares) {
    const u64 lines = packed_length(statistics + 1);
    const Place place(steps, lines);
    if (place.vector >= vectors) return;
    const Entry entry = unpacked(place.line);
    const int k = entry.row - 1, l = entry.column - 1;

    const double* first_row_block = moments + place.vector * lines * steps + place.step;
    Moments set(first_row_block, steps, k, l);
    for (u64 row_block = 1; row_block < row_blocks; ++row_block) {
        set.merge(Moments(first_row_block + row_block * vectors * lines * steps, steps, k, l));
    }
    const u64 first = event_starts[place.step];
    const Events events{rows + first * statistics, references + place.step * statistics,
                        event_starts[place.step + 1] - first, statistics,
                        betas + place.vector * statistics};

    const u32 rule = rules[place.step];
    double share = 0;
    if (rule != SKIPPED) {
        const double term = rule == RATES ? rates(events, set, k, l, centre, waiting_times[place.step])
                            : rule == EFRON ? efron(events, set, k, l)
                                            : multinomial(events, set, k, l);
        share = l >= 0 ? term : events.sum(k, rule == RATES ? centre : events.reference) - term;
    }
    shares[thread_number()] = share;
}

// A warp adds one line over its steps, to the total of earlier launches if there are any.
KERNEL add_steps(const double* __restrict__ shares, u64 steps, u64 lines, u64 is_first,
                 double* __restrict__ totals) {
    const u64 line = thread_number() / WARP, lane = threadIdx.x % WARP;
    if (line >= lines) return;
    double sum = 0;
#pragma unroll 8
    for (u64 step = lane; step < steps; step += WARP) sum += shares[line * steps + step];
    sum = warp_sum(sum);
    if (lane == 0) totals[line] = is_first ? sum : totals[line] + sum;
}
