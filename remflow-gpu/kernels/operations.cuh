// The operations of the core's expressions, under the names that it gives them.

DEVICE double Abs(double a) { return fabs(a); }
DEVICE double Log1p(double a) { return log_of_one_plus(a); }
DEVICE double Sqrt(double a) { return sqrt(a); }
DEVICE double Exp(double a) { return exp(a); }
DEVICE double Log(double a) { return a > 0 ? log(a) : 0; }
DEVICE double Positive(double a) { return a > 0; }
DEVICE double Opaque(double a) { return a; }

DEVICE double Add(double a, double b) { return a + b; }
DEVICE double Sub(double a, double b) { return a - b; }
// Never fused with a sum, so what cancels exactly on the CPU does so here.
DEVICE double Mul(double a, double b) { return __dmul_rn(a, b); }
DEVICE double Div(double a, double b) { return b == 0 ? 0 : a / b; }
DEVICE double Min(double a, double b) { return fmin(a, b); }
DEVICE double Max(double a, double b) { return fmax(a, b); }
DEVICE double Equal(double a, double b) { return a == b; }
DEVICE double Recency(double then, double now) {
    const double recency = reciprocal(now - then + 1);
    return then == 0 ? 0 : recency;
}
DEVICE double Age(double then, double now) { return then == 0 ? 0 : now - then; }
DEVICE double Less(double a, double b) { return a < b; }
DEVICE double Power(double a, double b) { return a == 0 && b < 0 ? 0 : pow(a, b); }
