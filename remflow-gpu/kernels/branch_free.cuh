// CUDA's `exp`, `log1p` and division branch for their special cases, so the compiler cannot overlap
// the work on several rows. With many sums in registers, too few warps run to hide that latency.

constexpr double LOG_2 = 0x1.62e42fefa39efp-1, REST_OF_LOG_2 = 0x1.abc9e3b39803fp-56;

DEVICE constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

// Taylor's series of exp(x) from its term of degree N on, over x to that power.
template <int N>
DEVICE double exp_series(double x) {
    constexpr double COEFFICIENT = 1 / factorial(N);
    if constexpr (N == 12) {
        return COEFFICIENT;
    } else {
        return fma(exp_series<N + 1>(x), x, COEFFICIENT);
    }
}

// A product of four weights below this exponent leaves room for the squares of the features.
constexpr double LARGEST_EXPONENT = 100;

// Within 3 ulp, and 0 near underflow. Above the largest exponent it is NaN.
DEVICE double bounded_exp(double exponent) {
    // Adding this leaves the nearest whole number in the low bits.
    constexpr double ROUNDER = 0x1.8p52;
    const double rounded = fma(exponent, 1 / LOG_2, ROUNDER), power = rounded - ROUNDER;
    const double mantissa = exp_series<0>(fma(-power, REST_OF_LOG_2, fma(-power, LOG_2, exponent)));
    const u32 high = u32(__double2hiint(mantissa)) + (u32(__double2loint(rounded)) << 20);
    const bool is_zero = exponent < -700;
    return __hiloint2double(is_zero ? 0 : exponent <= LARGEST_EXPONENT ? high : 0x7ff80000,
                            is_zero ? 0 : __double2loint(mantissa));
}

// 1 / x, for x of at least 1/2. Beyond the range of a float32 it is 0.
DEVICE double reciprocal(double x) {
    const double rough = __fdividef(1, float(x)), error = fma(-x, rough, 1.0);
    const double close = fma(rough, fma(error, error, error), rough);
    return fma(close, fma(-x, close, 1.0), close);
}

// Taylor's series of atanh(s) / s in s * s, from its term of degree N on, over that power.
template <int N>
DEVICE double atanh_series(double square) {
    constexpr double COEFFICIENT = 1.0 / (2 * N + 1);
    if constexpr (N == 9) {
        return COEFFICIENT;
    } else {
        return fma(atanh_series<N + 1>(square), square, COEFFICIENT);
    }
}

// log(1 + x) within 3 ulp. It is NaN unless x is above -1 and below 2^1022.
DEVICE double log_of_one_plus(double x) {
    // 1 + x is 2^power (1 + rest), with 1 + rest between the square roots of 1/2 and 2.
    const u32 high = __double2hiint(1 + x);
    const int power = int(high - 0x3fe6a09e) >> 20;
    const double scale = __longlong_as_double(u64(1023 - power) << 52);
    const double rest = fma(x, scale, scale - 1);
    const double twice = rest * reciprocal(fma(rest, 0.5, 1.0)), square = 0.25 * twice * twice;
    const double value = fma(power, LOG_2, fma(twice * square, atanh_series<1>(square), twice));
    return high - 1 < 0x7fd00000 ? value : NOT_A_NUMBER;
}
