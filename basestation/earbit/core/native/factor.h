/* Products with the factor F of the kernel matrix, a mote at a time. ../factor.py derives it. */

/* grid += amount F[i] */
FUNCTION void spread(const Factor *factor, size_t i, float amount, float *grid) {
    const float *across = factor->weights + i * 2 * WINDOW, *down = across + WINDOW;
    for (size_t line = 0; line < WINDOW; line++) {
        float *cells = grid + factor->starts[i * WINDOW + line], weight = amount * down[line];
        for (size_t k = 0; k < WINDOW; k += LANES)
            store(cells + k, load(cells + k) + weight * load(across + k));
    }
}

/* F[i] . grid, summed in an order that does not depend on the width of a vector. */
FUNCTION float gather(const Factor *factor, size_t i, const float *grid) {
    const float *across = factor->weights + i * 2 * WINDOW, *down = across + WINDOW;
    Floats sums[WINDOW / LANES] = {0};
    for (size_t line = 0; line < WINDOW; line++) {
        const float *cells = grid + factor->starts[i * WINDOW + line];
        for (size_t k = 0; k < WINDOW / LANES; k++) sums[k] += down[line] * load(cells + k * LANES);
    }
    float t[WINDOW];
    for (size_t k = 0; k < WINDOW; k += LANES) store(t + k, sums[k / LANES] * load(across + k));
    for (size_t k = 0; k < 8; k++) t[k] += t[k + 8];
    for (size_t k = 0; k < 4; k++) t[k] += t[k + 4];
    return (t[0] + t[2]) + (t[1] + t[3]);
}
