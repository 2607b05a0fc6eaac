/* The Gaussian kernel, equation (7), as a power of two. */

/* 2^-t for t >= 0, to a few ulps; 0 from `limit` on, so that nothing is ever subnormal.
 * Adding 1.5 * 2^23 rounds t to a whole number in the sum's low bits, which goes to the exponent.
 * The polynomials interpolate 2^r at the Chebyshev points of [-1/2, 1/2]. */
FUNCTION Floats halvings(Floats t, float limit) {
    const float rounder = 0x1.8p23f;
    Floats whole = rounder - t, r = (rounder - whole) - t, r2 = r * r;
    Floats p = (1.0f + r * 0.693147188f) +
               r2 * ((0.240226508f + r * 0.0555035711f) +
                     r2 * ((0.00961808256f + r * 0.00133908634f) + r2 * 0.000154531629f));
    Bits32 bits = AS(Bits32, Floats, p) + (AS(Bits32, Floats, whole) << 23);
    return AS(Floats, Bits32, bits & WHERE(Bits32, t < limit));
}

FUNCTION Doubles halvings_double(Doubles t, double limit) {
    static const double terms[] = {
        1.0, 0.6931471805599462, 0.24022650695910075,
        0.05550410866465167, 0.009618129107618665, 0.0013333558200794592,
        0.00015403530424776529, 1.5252672924850737e-05, 1.3215451633221434e-06,
        1.0205905413765595e-07, 7.070977866508139e-09,
    };
    const double rounder = 0x1.8p52;
    Doubles whole = rounder - t, r = (rounder - whole) - t, r2 = r * r;
    Doubles even = every(terms[10]), odd = every(terms[9]);
    for (int k = 8; k >= 0; k -= 2) even = multiply_add(even, r2, every(terms[k]));
    for (int k = 7; k >= 1; k -= 2) odd = multiply_add(odd, r2, every(terms[k]));
    Doubles p = multiply_add(odd, r, even);
    Bits64 bits = AS(Bits64, Doubles, p) + (AS(Bits64, Doubles, whole) << 52);
    return AS(Doubles, Bits64, bits & WHERE(Bits64, t < limit));
}

/* Differences come first, so coordinates far from the origin lose nothing. Two dimensions get a
 * copy of their own, in which the loop over them is unrolled. */
#define DEFINE_GAUSSIAN(name, Real, Reals, power, limit)                                           \
    FUNCTION Reals name##_squares(const Real *a, const Real *b, size_t dims, size_t columns,       \
                                  size_t bytes, Real scale) {                                      \
        Reals squares = {0}, difference = {0};                                                     \
        for (size_t d = 0; d < dims; d++) {                                                        \
            memcpy(&difference, b + d * columns, bytes);                                           \
            difference = (difference - a[d]) * scale;                                              \
            squares = d ? squares + difference * difference : difference * difference;             \
        }                                                                                          \
        return squares;                                                                            \
    }                                                                                              \
                                                                                                   \
    FUNCTION void name##_row(const Real *restrict a, const Real *restrict b, size_t dims,          \
                             size_t columns, Real scale, Real *restrict out) {                     \
        size_t k = 0, lanes = sizeof(Reals) / sizeof(Real), rest = columns % lanes * sizeof(Real); \
        Reals values;                                                                              \
        /* In two passes, since one long chain of operations would leave the processor waiting. */ \
        for (size_t done = 0; k + lanes <= columns; done = k) {                                    \
            for (; k + lanes <= columns && k < done + 256; k += lanes) {                           \
                values = name##_squares(a, b + k, dims, columns, sizeof values, scale);            \
                memcpy(out + k, &values, sizeof values);                                           \
            }                                                                                      \
            for (; done < k; done += lanes) {                                                      \
                memcpy(&values, out + done, sizeof values);                                        \
                values = power(values, limit);                                                     \
                memcpy(out + done, &values, sizeof values);                                        \
            }                                                                                      \
        }                                                                                          \
        if (!rest) return;                                                                         \
        values = power(name##_squares(a, b + k, dims, columns, rest, scale), limit);               \
        memcpy(out + k, &values, rest);                                                            \
    }                                                                                              \
                                                                                                   \
    FUNCTION void name(const Gaussian *job) {                                                      \
        const Real scale = (Real)(0.8493218002880191 /* sqrt(log2(e) / 2) */ / job->sigma);        \
        for (size_t i = 0; i < job->rows; i++) {                                                   \
            const Real *a = (const Real *)job->a + i * job->dims;                                  \
            Real *out = (Real *)job->out + i * job->columns;                                       \
            if (job->dims == 2) name##_row(a, job->b, 2, job->columns, scale, out);                \
            else name##_row(a, job->b, job->dims, job->columns, scale, out);                       \
        }                                                                                          \
    }

DEFINE_GAUSSIAN(gaussian_float, float, Floats, halvings, 125)
DEFINE_GAUSSIAN(gaussian_double, double, Doubles, halvings_double, 1021)

/* Row i of the kernel matrix of (4, padded) points, as in `Svm`. */
FUNCTION void gaussian_row(const float *points, size_t padded, size_t i, float *row) {
    const float *x = points, *y = x + padded, *x_rest = y + padded, *y_rest = x_rest + padded;
    const float xi = x[i], yi = y[i], xi_rest = x_rest[i], yi_rest = y_rest[i];
    for (size_t k = 0; k < padded; k += LANES) {
        Floats dx = (load(x + k) - xi) + (load(x_rest + k) - xi_rest);
        Floats dy = (load(y + k) - yi) + (load(y_rest + k) - yi_rest);
        store(row + k, halvings(dx * dx + dy * dy, 60));
    }
}
