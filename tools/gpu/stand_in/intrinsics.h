// As much of CUDA C++ as the kernels use, for g++. It includes no system header, as NVRTC has none.

#include "threads.h"

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static
#define threadIdx stand_in::thread_index
#define blockIdx stand_in::block_index
#define __syncthreads stand_in::barrier
#define __ffs __builtin_ffs
#define __popc __builtin_popcount
#define __longlong_as_double(bits) __builtin_bit_cast(double, bits)
#define __double2hiint(x) int(__builtin_bit_cast(unsigned long long, x) >> 32)
#define __double2loint(x) int(__builtin_bit_cast(unsigned long long, x))
#define __fdividef(a, b) (float(a) / (b))
#define __shfl_xor_sync(mask, value, gap) stand_in::shuffle_xor<mask>(value, gap, __LINE__)
#define __ballot_sync(mask, vote) stand_in::ballot<mask>(vote, __LINE__)

#define fabs __builtin_fabs
#define fma __builtin_fma
#define isfinite __builtin_isfinite
#define log __builtin_log
#define log1p __builtin_log1p
#define pow __builtin_pow
#define sqrt __builtin_sqrt
#define fmin __builtin_fmin
inline double exp(double x) { return ++stand_in::exp_calls, __builtin_exp(x); }
inline float exp(float x) { return ++stand_in::exp_calls, __builtin_expf(x); }
inline double fmax(double a, double b) { return __builtin_fmax(a, b); }
inline float fmax(float a, float b) { return __builtin_fmaxf(a, b); }

// Only the kernels' own exp builds a double from its halves, so this counts as a call of exp.
inline double __hiloint2double(unsigned high, unsigned low) {
    ++stand_in::exp_calls;
    return __builtin_bit_cast(double, static_cast<unsigned long long>(high) << 32 | low);
}

// Other products are fused with sums where the processor can, as they are on a GPU.
inline double __dmul_rn(double a, double b) {
    volatile double product = a * b;
    return product;
}

template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}

template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}

namespace stand_in {

template <unsigned MASK>
double shuffle_xor(double value, int gap, int line) {
    static_assert(MASK == ~0u, "only whole warps are emulated");
    const auto* values = exchange(__builtin_bit_cast(unsigned long long, value), line);
    return __builtin_bit_cast(double, values[(threadIdx.x % LANES) ^ gap]);
}

template <unsigned MASK>
unsigned ballot(bool vote, int line) {
    static_assert(MASK == ~0u, "only whole warps are emulated");
    const auto* votes = exchange(vote, line);
    unsigned bits = 0;
    for (int lane = 0; lane < LANES; ++lane) bits |= votes[lane] << lane;
    return bits;
}

template <class... Parameter>
struct Call {
    static_assert(((sizeof(Parameter) == 8) && ...), "the host passes words of eight bytes");

    // Braces evaluate their items in order.
    Call(void (*kernel)(Parameter...), Parameter... arguments) { kernel(arguments...); }
};

template <class... Parameter>
void call(void (*kernel)(Parameter...), void** arguments) {
    Call<Parameter...>{kernel, *static_cast<Parameter*>(*arguments++)...};
}

}  // namespace stand_in

#define EXPORT(kernel) \
    extern "C" void run_##kernel(void** arguments) { stand_in::call(kernel, arguments); }
