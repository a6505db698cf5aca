// The cells of a list that stay open in an interval.
//
// At the nodes, each part writes its own into a segment, which begins at the number of its first
// dyad. After the nodes few cells are left, so a part has SEGMENTS of those segments.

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

    template <int THREADS>
    DEVICE u32 size(const Share<THREADS>& share) const {
        u32 size = 0;
#pragma unroll
        for (int at = 0; at < SEGMENTS; ++at) size += share.of_interval(sizes)[share.part * SEGMENTS + at];
        return size;
    }

    // The dyad that has this place in the block's part.
    template <int THREADS>
    DEVICE u32 at(const Share<THREADS>& share, const u32* part_starts, u32 index) const {
        const u32* own = share.of_interval(sizes);
        u64 segment = share.part * SEGMENTS;
        while (index >= own[segment]) index -= own[segment++];
        return share.of_interval(dyads)[part_starts[segment] + index];
    }
};
