// The raw values of actors or cells through time.
//
// Each step at which some value of an owner changes starts a version, which has all its values.
// Version 0 is all zeros, and holds until an owner's first change.

// An owner's versions during some steps: the one at the first, and those that follow.
struct Window {
    u32 first, later, end;

    DEVICE bool is_still() const { return later == end; }
};

template <int LEAVES>
struct Versions {
    // Each owner's first version, and each version's first step.
    const u32* __restrict__ starts;
    const u32* __restrict__ since;
    const double* __restrict__ values;

    DEVICE Window window(u32 owner, u32 first_step, u32 last_step) const {
        if (LEAVES == 0) return {};
        const u32 start = starts[owner], end = starts[owner + 1];
        const u32 later = first_after(first_step, start, end);
        return {later > start ? later - 1 : 0, later, first_after(last_step, later, end)};
    }

    DEVICE Window whole(u32 owner) const {
        return LEAVES == 0 ? Window{} : Window{0, starts[owner], starts[owner + 1]};
    }

    DEVICE const double* first(Window window) const { return values + u64(window.first) * LEAVES; }

    DEVICE const double* at(Window window, u32 step) const {
        const u32 next = first_after(step, window.later, window.end);
        return values + u64(next > window.later ? next - 1 : window.first) * LEAVES;
    }

    DEVICE const double* at(u32 owner, u32 step) const { return at(whole(owner), step); }

    DEVICE bool changes(Window window, u32 first_step, u32 last_step) const {
        const u32 next = first_after(first_step, window.later, window.end);
        return next < window.end && since[next] <= last_step;
    }

    // False only if all values are zero throughout.
    DEVICE bool is_live(Window window) const {
        bool is_live = !window.is_still();
        for (int leaf = 0; leaf < LEAVES; ++leaf) is_live |= first(window)[leaf] != 0;
        return is_live;
    }

    DEVICE u32 first_after(u32 step, u32 low, u32 high) const {
        while (low < high) {
            const u32 middle = low + (high - low) / 2;
            if (since[middle] <= step) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }
};
