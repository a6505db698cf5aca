// The actors' weights and features, once for each step, and their sums by class.
//
// An actor's table has its weight and then its features. A group is some actors of one class.

constexpr int SENDER_LINES = FIRST_RECEIVER, RECEIVER_LINES = 1 + FIRST_CELL - FIRST_RECEIVER;

#define ACTOR_PARAMETERS                                                                    \
    LAUNCH_PARAMETERS, const u32 *starts, const u32 *since, const double *values,           \
        const u32 *members, const u32 *group_starts, Need *needs,                           \
        double *__restrict__ of_actors, double *of_groups
#define ACTOR_ARGUMENTS \
    LAUNCH_ARGUMENTS, starts, since, values, members, group_starts, needs, of_actors, of_groups

// A part is a group.
template <class Side, int FIRST>
DEVICE void tabulate(ACTOR_PARAMETERS) {
    constexpr int LINES = Side::SIDE;
    // An actor that one thread has looked up. `fixed` holds while its window has no change.
    struct Staged {
        u32 actor;
        Need need;
        Window window;
        double fixed[Side::FIXED + 1];
    };
    __shared__ Staged staged[Side::STAGED];
    __shared__ u32 needed[WARPS];

    const Share<BLOCK> share(LAUNCH_ARGUMENTS, Side::SLICES);
    const Versions<Side::LEAVES> actors{starts, since, values};
    const u32 member = group_starts[share.part] + threadIdx.x;
    Staged own{};
    if (member < group_starts[share.part + 1]) {
        own.actor = members[member];
        own.need = AFTER_NODES ? share.of_interval(needs)[own.actor] : Need{true, true};
    }
    const bool is_needed = own.need.is_open || own.need.is_read;
    if (is_needed) {
        own.window = actors.window(own.actor, share.first_step, share.last_step);
        Side::fix(actors.first(own.window), actors.first(own.window), nullptr, own.fixed);
        staged[threadIdx.x] = own;
    }
    const u32 lanes = __ballot_sync(ALL_LANES, is_needed);
    if (threadIdx.x % WARP == 0) needed[threadIdx.x / WARP] = lanes;
    __syncthreads();

    Slice<LINES, Side::SLICES> sums(share.copy);
    const auto add = [&](const Staged& actor) {
        double z[SIDE], fixed[Side::FIXED + 1];
        if (actor.window.is_still()) {
#pragma unroll
            for (int at = 0; at < Side::FIXED; ++at) fixed[at] = actor.fixed[at];
        } else {
            const double* raw = actors.at(actor.window, share.step);
            Side::fix(raw, raw, nullptr, fixed);
        }
        Side::features(share.point.series, fixed, z + FIRST);
        double weight = bounded_exp(share.point.centre<FIRST, FIRST + LINES - 1>(z));
        bool is_summed = actor.need.is_open;
        if (AT_NODES) {
            is_summed = share.is_smooth<FIRST, FIRST + LINES - 1>(weight, z) &&
                        !share.sees_change(actors, actor.window);
            if (share.is_writer) share.of_interval(needs)[actor.actor] = {!is_summed, false};
            // No row with this weight passes for smooth, so an open actor's cells stay open.
            if (!is_summed) weight = NOT_A_NUMBER;
        }
        const auto feature = [&](int line) { return line == 0 ? 1.0 : z[FIRST + line - 1]; };
        if (HAS_BACKGROUND && is_summed) sums.add([&](int) { return weight; }, feature);
        if (share.copy > 0) return;
        double* table = of_actors + share.offset + u64(actor.actor) * LINES * BLOCK;
#pragma unroll
        for (int line = 0; line < LINES; ++line) table[line * BLOCK] = line ? feature(line) : weight;
    };
#pragma unroll 1
    for (int warp = 0; warp < Side::STAGED / WARP; ++warp) {
        for (u32 rest = needed[warp]; rest != 0; rest &= rest - 1) {
            add(staged[warp * WARP + __ffs(rest) - 1]);
        }
    }
    sums.store(of_groups + share.offset + share.part * entries(LINES) * BLOCK);
}

KERNEL tabulate_senders(ACTOR_PARAMETERS) { tabulate<Senders, FIRST_SENDER>(ACTOR_ARGUMENTS); }

KERNEL tabulate_receivers(ACTOR_PARAMETERS) { tabulate<Receivers, FIRST_RECEIVER>(ACTOR_ARGUMENTS); }

// A part is one of the `width` entries of a class. Class c has the groups from class_starts[c] on.
KERNEL add_groups(LAUNCH_PARAMETERS, u64 width, const u32* __restrict__ class_starts,
                  const double* __restrict__ of_groups, double* __restrict__ of_settled,
                  double* __restrict__ of_classes) {
    const Share<BLOCK> share(LAUNCH_ARGUMENTS);
    const u64 entry = share.part % width, own = share.part / width;
    double sum = share.settled(of_settled + share.part * BLOCK);
#pragma unroll 8
    for (u64 group = class_starts[own]; group < class_starts[own + 1]; ++group) {
        sum += of_groups[share.offset + (group * width + entry) * BLOCK];
    }
    (AT_NODES ? of_settled : of_classes)[share.offset + share.part * BLOCK] = sum;
}

// All pairs of actors as background rows, class by class. A part is some classes of senders.
// `senders` and `receivers` name an actor of each class.
KERNEL background_sums(LAUNCH_PARAMETERS, const u32* __restrict__ part_starts, const u32* starts,
                       const u32* since, const double* values, const u32* __restrict__ senders,
                       const u32* __restrict__ receivers, u64 receiver_classes,
                       const double* __restrict__ of_senders,
                       const double* __restrict__ of_receivers, double* __restrict__ of_parts) {
    if constexpr (AT_NODES) return;
    // An index of z among (1, the sender's features), and among (1, all others).
    const auto near = [](int index) { return index < FIRST_RECEIVER ? index : 0; };
    const auto far = [](int index) { return index < FIRST_RECEIVER ? 0 : 1 + index - FIRST_RECEIVER; };
    constexpr int FAR = RECEIVER_LINES + PAIR_FEATURES;

    const Share<BLOCK> share(LAUNCH_ARGUMENTS);
    const ActorsOfCells actors{starts, since, values};
    double* out = of_parts + share.offset + share.part * entries(BACKGROUND) * BLOCK;
    for (u64 from = part_starts[share.part]; from < part_starts[share.part + 1]; ++from) {
        const double* sender = actors.at(senders[from], share.step);
        double partners[entries(FAR)] = {};
#pragma unroll 2
        for (u64 to = 0; to < receiver_classes; ++to) {
            double z[SIDE], fixed[Pairs::FIXED + 1];
            Pairs::fix(sender, actors.at(receivers[to], share.step), nullptr, fixed);
            Pairs::features(share.point.series, fixed, z + FIRST_CELL);
            const double weight = bounded_exp(share.point.centre<FIRST_CELL, BACKGROUND>(z));
            const auto of_pair = [&](int k) {
                return k < RECEIVER_LINES ? 1.0 : z[FIRST_CELL + k - RECEIVER_LINES];
            };
            const auto of_class = [](int k) { return k < RECEIVER_LINES ? k : 0; };
            const double* sums = of_receivers + share.offset + to * entries(RECEIVER_LINES) * BLOCK;
            each_entry<FAR>([&](int row, int column) {
                partners[entry_at(row, column)] += weight * of_pair(row) * of_pair(column) *
                                                   sums[entry_at(of_class(row), of_class(column)) * BLOCK];
            });
        }
        const double* sums = of_senders + share.offset + from * entries(SENDER_LINES) * BLOCK;
        const bool is_first = from == part_starts[share.part];
        each_entry<BACKGROUND>([&](int row, int column) {
            double& sum = out[entry_at(row, column) * BLOCK];
            sum = (is_first ? 0 : sum) + sums[entry_at(near(row), near(column)) * BLOCK] *
                                             partners[entry_at(far(row), far(column))];
        });
    }
}
