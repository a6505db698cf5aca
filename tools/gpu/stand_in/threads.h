// What the stand-in driver offers to the kernels that it has compiled for the CPU.

#pragma once

namespace stand_in {

constexpr int LANES = 32;

struct Index {
    unsigned x;
};

// The running thread's.
extern Index thread_index, block_index;

// The calls of exp in the running launch. Each row has at least one, so they measure its work.
extern unsigned long long exp_calls;

// Waits for the rest of the block.
void barrier();

// Waits for the rest of the warp, which must be at the same `line`, and returns all its values.
const unsigned long long* exchange(unsigned long long value, int line);

// Runs one thread of a kernel, given the addresses of its arguments.
typedef void (*Kernel)(void** arguments);

// False if the threads of a warp or block disagree about where to meet.
bool run_grid(Kernel kernel, void** arguments, unsigned blocks, unsigned threads, bool is_reversed);

}  // namespace stand_in
