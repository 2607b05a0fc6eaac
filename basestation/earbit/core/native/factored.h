/* The SVM for layouts whose kernel matrix is too large to keep as it is.
 *
 * SMO runs on a few hundred motes at a time. What they changed then reaches all other motes
 * through the factor, slope -= F (F' change), at a cost per mote that does not grow with N.
 */

#ifndef STRETCHES
#define STRETCHES 128
#endif
#ifndef CARRIED
#define CARRIED 256
#endif
#ifndef SHARE
#define SHARE 0.1f
#endif
#define WORKING_LIMIT (2 * STRETCHES + CARRIED)

typedef struct {
    size_t count;
    size_t motes[WORKING_LIMIT];
    float points[4 * WORKING_LIMIT];
    uint8_t filled[WORKING_LIMIT];
    float rows[WORKING_LIMIT * WORKING_LIMIT];
} Working;

FUNCTION void spread(const Factor *factor, size_t i, float amount, float *grid) {
    const float *across = factor->weights + i * 2 * WINDOW, *down = across + WINDOW;
    for (size_t line = 0; line < WINDOW; line++) {
        float *cells = grid + factor->starts[i * WINDOW + line], weight = amount * down[line];
        for (size_t k = 0; k < WINDOW; k += LANES)
            store(cells + k, load(cells + k) + weight * load(across + k));
    }
}

FUNCTION void wipe(const Factor *factor, size_t i, float *grid) {
    for (size_t line = 0; line < WINDOW; line++)
        memset(grid + factor->starts[i * WINDOW + line], 0, WINDOW * sizeof(float));
}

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

FUNCTION void enlist(Working *working, uint8_t *chosen, size_t i) {
    if (!chosen[i]) working->motes[working->count++] = i;
    chosen[i] = 1;
}

/* Keep the last set's free motes, and add the best riser and faller from each stretch of motes.
 * Motes come in spatial order, so the set covers the site and not only its worst spot. */
FUNCTION void choose(Working *working, const Dual *all, uint8_t *chosen) {
    size_t previous = working->count, kept = 0;
    memset(chosen, 0, all->padded);
    for (size_t k = 0; k < previous; k++)
        if (is_free(all, working->motes[k])) working->motes[kept++] = working->motes[k];
    working->count = 0;
    for (size_t k = kept > CARRIED ? kept - CARRIED : 0; k < kept; k++)
        enlist(working, chosen, working->motes[k]);

    for (size_t stretch = 0; stretch < STRETCHES; stretch++) {
        size_t end = (stretch + 1) * all->padded / STRETCHES, riser = 0, faller = 0;
        float high = -BARRED / 2, low = BARRED / 2;
        for (size_t i = stretch * all->padded / STRETCHES; i < end; i++) {
            if (chosen[i]) continue;
            float rise = all->slope[i] - all->rise_bar[i], fall = all->slope[i] + all->fall_bar[i];
            if (rise > high) high = rise, riser = i;
            if (fall < low) low = fall, faller = i;
        }
        if (high > -BARRED / 2) enlist(working, chosen, riser);
        if (low < BARRED / 2) enlist(working, chosen, faller);
    }
}

FUNCTION void extract(Working *working, const Svm *svm, const Dual *all, Dual *part) {
    part->padded = (working->count + PADDING - 1) / PADDING * PADDING;
    for (size_t k = 0; k < part->padded; k++) {
        bool real = k < working->count;
        size_t i = working->motes[real ? k : 0];
        for (size_t d = 0; d < 4; d++)
            working->points[d * part->padded + k] = svm->points[d * svm->padded + i];
        working->filled[k] = 0;
        part->label[k] = real ? all->label[i] : 0;
        part->slope[k] = all->slope[i];
        set_beta(part, k, real ? all->beta[i] : 0);
    }
}

/* Only changes pass through the grid, so its rounding errors shrink with the steps. */
FUNCTION void merge(const Working *working, const Dual *part, const Factor *factor, size_t count,
                    Dual *all, float *grid) {
    for (size_t k = 0; k < working->count; k++) {
        size_t i = working->motes[k];
        float change = (float)(part->beta[k] - all->beta[i]);
        if (change != 0) spread(factor, i, change, grid);
        set_beta(all, i, part->beta[k]);
    }
    for (size_t i = 0; i < count; i++) all->slope[i] -= gather(factor, i, grid);
    for (size_t k = 0; k < working->count; k++) wipe(factor, working->motes[k], grid);
}

FUNCTION Status solve_factored(const Svm *svm, const Factor *factor) {
    Dual all = {0}, part = {0};
    Working *working = malloc(sizeof *working);
    uint8_t *chosen = malloc(svm->padded);
    float *grid = calloc(factor->cells, sizeof *grid);
    Status status = OUT_OF_MEMORY;
    if (working && chosen && grid && dual_allocate(&all, svm->padded, svm->c) &&
        dual_allocate(&part, WORKING_LIMIT, svm->c)) {
        const float tolerance = (float)svm->tolerance;
        int64_t steps = svm->max_steps;
        working->count = 0;
        dual_start(&all, svm);
        float high, low;
        int outer = 0;
        while (slope_range(&all, &high, &low), high - low >= tolerance && steps > 0) {
            choose(working, &all, chosen);
            extract(working, svm, &all, &part);
            /* The rest of the site is still moving: polishing this set would be wasted. */
            float enough = fmaxf(tolerance / 2, SHARE * (high - low));
            smo(&part, working->points, (Rows){working->rows, working->filled}, enough, &steps);
            merge(working, &part, factor, svm->count, &all, grid);
            steps -= (int64_t)(svm->count / 16) + 1; /* a merge takes about that long */
            outer++;
        }
#ifdef TRACE
        printf("outer %d inner %ld\n", outer, svm->max_steps - steps - outer * (svm->count / 16 + 1));
#endif
        status = high - low < tolerance ? CONVERGED : OUT_OF_STEPS;
        write_decision(&all, svm);
    }
    free(working), free(chosen), free(grid), free(all.beta), free(part.beta);
    return status;
}
