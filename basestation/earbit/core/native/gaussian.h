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
    const double rounder = 0x1.8p52;
    Doubles whole = rounder - t, r = (rounder - whole) - t, r2 = r * r, r4 = r2 * r2;
    Doubles low = (1.0 + r * 0.6931471805599462) + r2 * (0.24022650695910075 + r * 0.05550410866465167);
    Doubles middle = (0.009618129107618665 + r * 0.0013333558200794592) +
                     r2 * (0.00015403530424776529 + r * 1.5252672924850737e-05);
    Doubles high = (1.3215451633221434e-06 + r * 1.0205905413765595e-07) + r2 * 7.070977866508139e-09;
    Doubles p = low + r4 * (middle + r4 * high);
    Bits64 bits = AS(Bits64, Doubles, p) + (AS(Bits64, Doubles, whole) << 52);
    return AS(Doubles, Bits64, bits & WHERE(Bits64, t < limit));
}

/* Differences come first, so coordinates far from the origin lose nothing. A row is written in
 * blocks that stay in the first cache: the squares of each dimension in turn, then the power. */
#define BLOCK 512
#define DEFINE_GAUSSIAN(name, Real, Reals, load_reals, store_reals, power, limit)              \
    FUNCTION void name(const Gaussian *job) {                                                  \
        const size_t lanes = sizeof(Reals) / sizeof(Real), columns = job->columns;             \
        const Real scale = (Real)(0.8493218002880191 /* sqrt(log2(e) / 2) */ / job->sigma);    \
        Real squares[BLOCK];                                                                   \
        for (size_t i = 0; i < job->rows; i++) {                                               \
            for (size_t start = 0; start < columns; start += BLOCK) {                          \
                size_t width = columns - start < BLOCK ? columns - start : BLOCK, k;           \
                memset(squares, 0, (width + lanes - 1) / lanes * sizeof(Reals));               \
                for (size_t d = 0; d < job->dims; d++) {                                       \
                    const Real a = ((const Real *)job->a)[i * job->dims + d];                  \
                    const Real *b = (const Real *)job->b + d * columns + start;                \
                    for (k = 0; k < width; k++) {                                              \
                        Real difference = (b[k] - a) * scale;                                  \
                        squares[k] += difference * difference;                                 \
                    }                                                                          \
                }                                                                              \
                Real *out = (Real *)job->out + i * columns + start;                            \
                for (k = 0; k + lanes <= width; k += lanes)                                    \
                    store_reals(out + k, power(load_reals(squares + k), limit));               \
                if (k < width) {                                                               \
                    Reals last = power(load_reals(squares + k), limit);                        \
                    memcpy(out + k, &last, (width - k) * sizeof(Real));                        \
                }                                                                              \
            }                                                                                  \
        }                                                                                      \
    }

DEFINE_GAUSSIAN(gaussian_float, float, Floats, load, store, halvings, 125)
DEFINE_GAUSSIAN(gaussian_double, double, Doubles, load_doubles, store_doubles, halvings_double, 1021)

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
