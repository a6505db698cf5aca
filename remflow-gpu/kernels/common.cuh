// What all kernels share. The host puts the constants BLOCK and WARP before this text.
//
// Blocks and grids have one dimension, and every argument of a kernel has eight bytes.

typedef unsigned int u32;
typedef unsigned long long u64;

#define DEVICE __device__ __forceinline__
// Without the 1, the compiler spills a few registers whenever that lets one more block run.
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, 1)

constexpr u32 ALL_LANES = 0xffffffffu;
#define NOT_A_NUMBER __longlong_as_double(~0ull)

// A symmetric matrix is stored as its lower triangle, row after row.
DEVICE constexpr int packed_length(int side) { return side * (side + 1) / 2; }

DEVICE constexpr int packed_at(int row, int column) {
    return row >= column ? packed_length(row) + column : packed_length(column) + row;
}

struct Entry {
    int row, column;
};

DEVICE Entry unpacked(int index) {
    int row = 0;
    while (packed_length(row + 1) <= index) ++row;
    return {row, index - packed_length(row)};
}

// Splits a number into digits of different bases, the fastest first.
struct Digits {
    u64 rest;

    DEVICE u64 take(u64 base) {
        const u64 digit = rest % base;
        rest /= base;
        return digit;
    }
};

DEVICE u64 thread_number() { return u64(blockIdx.x) * BLOCK + threadIdx.x; }

// The same bits in every lane and in every run.
DEVICE double warp_sum(double value) {
#pragma unroll
    for (int gap = WARP / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
    return value;
}

DEVICE double warp_max(double value) {
#pragma unroll
    for (int gap = WARP / 2; gap > 0; gap /= 2) {
        value = fmax(value, __shfl_xor_sync(ALL_LANES, value, gap));
    }
    return value;
}

// A difference that leaves less than this share of a sum has lost too many digits.
[[maybe_unused]] constexpr double SMALLEST_REMAINDER = 1e-3;

// Marks are a bit for each step of each vector, in whole blocks. This is the word that has one.
DEVICE u64 mark_word(u64 vector, u64 steps, u64 step) {
    return (vector * ((steps + BLOCK - 1) / BLOCK) * BLOCK + step) / WARP;
}
