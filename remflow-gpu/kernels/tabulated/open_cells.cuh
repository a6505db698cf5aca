// The cells of a list that stay open in an interval.
//
// At the nodes, each part writes its own into a segment, which begins at the number of its first
// dyad. After the nodes few cells are left, so a part has SEGMENTS of those segments.

struct Segment {
    const u32* dyads;
    u32 size;
};

// Those of a block's part.
DEVICE Segment* segments() {
    __shared__ Segment all[SEGMENTS];
    return all;
}

struct OpenCells {
    u32 *dyads, *sizes;
    Need *of_senders, *of_receivers;
    u32 written = 0;

    template <int THREADS>
    DEVICE void add(const Share<THREADS>& share, const u32* part_starts, u32 dyad, u32 sender,
                    u32 receiver) {
        share.of_interval(dyads)[part_starts[share.part] + written++] = dyad;
        // Blocks may do this at the same time, and all write the same value.
        share.of_interval(of_senders)[sender].is_read = true;
        share.of_interval(of_receivers)[receiver].is_read = true;
    }

    template <int THREADS>
    DEVICE void close(const Share<THREADS>& share) const {
        if (AT_NODES && share.is_writer) share.of_interval(sizes)[share.part] = written;
    }

    // Looks up the segments of the block's part, and returns how many dyads they have.
    template <int THREADS>
    DEVICE u32 read(const Share<THREADS>& share, const u32* part_starts) const {
        if (threadIdx.x < SEGMENTS) {
            const u64 own = share.part * SEGMENTS + threadIdx.x;
            segments()[threadIdx.x] = {share.of_interval(dyads) + part_starts[own],
                                       share.of_interval(sizes)[own]};
        }
        __syncthreads();
        u32 size = 0;
#pragma unroll
        for (int at = 0; at < SEGMENTS; ++at) size += segments()[at].size;
        return size;
    }

    // The dyad that has this place among those.
    static DEVICE u32 at(u32 index) {
        const Segment* segment = segments();
        while (index >= segment->size) index -= segment++->size;
        return segment->dyads[index];
    }
};
