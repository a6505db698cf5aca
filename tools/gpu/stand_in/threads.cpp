// Runs the threads of a block as fibres. A warp goes as far as it can before the next one starts,
// so a missing barrier shows in one of the two orders.

#include "threads.h"

#include <setjmp.h>
#include <ucontext.h>

#include <memory>
#include <vector>

namespace stand_in {

Index thread_index, block_index;
unsigned long long exp_calls;

namespace {

constexpr size_t STACK_BYTES = 1 << 20;

// Where a thread has stopped. Positive values are the lines of exchanges.
constexpr int DONE = 0, AT_BARRIER = -1;

struct Fibre {
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    ucontext_t start;
    jmp_buf resume;
    bool has_started = false;
    int stop = DONE;
    unsigned long long offered = 0;
};

std::vector<std::unique_ptr<Fibre>> fibres;
jmp_buf scheduler;
Kernel running;
void** running_arguments;
unsigned long long exchanged[LANES];

// swapcontext makes a system call each time, so it is used only to enter a new stack.
void pause(int stop) {
    Fibre& fibre = *fibres[thread_index.x];
    fibre.stop = stop;
    if (!_setjmp(fibre.resume)) _longjmp(scheduler, 1);
}

void fibre_main() {
    for (;;) {
        running(running_arguments);
        pause(DONE);
    }
}

void resume(unsigned thread) {
    thread_index.x = thread;
    if (_setjmp(scheduler)) return;
    Fibre& fibre = *fibres[thread_index.x];
    if (fibre.has_started) _longjmp(fibre.resume, 1);
    fibre.has_started = true;
    getcontext(&fibre.start);
    fibre.start.uc_stack = {fibre.stack.get(), 0, STACK_BYTES};
    makecontext(&fibre.start, fibre_main, 0);
    setcontext(&fibre.start);
}

bool have_same_stop(unsigned first, unsigned count) {
    for (unsigned thread = first; thread < first + count; ++thread) {
        if (fibres[thread]->stop != fibres[first]->stop) return false;
    }
    return true;
}

// Up to the next barrier, or the end.
bool run_warp(unsigned first, bool is_reversed) {
    for (;;) {
        for (int turn = 0; turn < LANES; ++turn) resume(first + (is_reversed ? LANES - 1 - turn : turn));
        if (!have_same_stop(first, LANES)) return false;
        if (fibres[first]->stop <= 0) return true;
        for (int lane = 0; lane < LANES; ++lane) exchanged[lane] = fibres[first + lane]->offered;
    }
}

bool run_block(unsigned threads, bool is_reversed) {
    do {
        for (unsigned turn = 0; turn < threads; turn += LANES) {
            if (!run_warp(is_reversed ? threads - LANES - turn : turn, is_reversed)) return false;
        }
        if (!have_same_stop(0, threads)) return false;
    } while (fibres[0]->stop == AT_BARRIER);
    return true;
}

}  // namespace

void barrier() { pause(AT_BARRIER); }

const unsigned long long* exchange(unsigned long long value, int line) {
    fibres[thread_index.x]->offered = value;
    pause(line);
    return exchanged;
}

bool run_grid(Kernel kernel, void** arguments, unsigned blocks, unsigned threads, bool is_reversed) {
    running = kernel;
    running_arguments = arguments;
    while (fibres.size() < threads) fibres.push_back(std::make_unique<Fibre>());
    for (unsigned turn = 0; turn < blocks; ++turn) {
        block_index.x = is_reversed ? blocks - 1 - turn : turn;
        if (!run_block(threads, is_reversed)) {
            fibres.clear();
            return false;
        }
    }
    return true;
}

}  // namespace stand_in
