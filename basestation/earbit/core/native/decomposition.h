/* The SVM for layouts whose kernel matrix is too large to keep as it is.
 *
 * SMO runs on a few hundred motes at a time. What they changed is spread on the factor's grid and
 * reaches the others from there, slope -= F (F' change), at a cost per mote that does not grow
 * with N. Only changes pass through the grid, so its rounding errors shrink with the steps.
 */

#define STRETCHES 192 /* a site-wide set has two motes from each stretch of the spatial order */
#define CARRIED 384   /* and at most this many free motes of the set before it */
#define WORKING_LIMIT (2 * STRETCHES + CARRIED)
#define TILE_RUN 128  /* a tile takes this many motes from each of two strips */
#define CROWDED 400   /* with more free motes than this, site-wide sets alone are slow */

typedef struct {
    size_t count;
    size_t motes[WORKING_LIMIT];
} Set;

typedef struct {
    const Svm *svm;
    const Factor *factor;
    Dual all, part;
    int64_t steps;
    float *grid;     /* the changes that all.slope does not show yet */
    uint8_t *chosen; /* (padded) */
    float points[4 * WORKING_LIMIT];
    uint8_t filled[WORKING_LIMIT];
    float rows[WORKING_LIMIT * WORKING_LIMIT];
} Work;

/* Solve for the motes of a set with all others held, to a share of the site's remaining gap: the
 * rest of the site is still moving, so polishing would be wasted. */
FUNCTION void improve(Work *work, const Set *set, float gap_share) {
    const Svm *svm = work->svm;
    Dual *all = &work->all, *part = &work->part;
    if (!set->count) return;
    part->padded = (set->count + PADDING - 1) / PADDING * PADDING;
    for (size_t k = 0; k < part->padded; k++) {
        bool real = k < set->count;
        size_t i = set->motes[real ? k : 0];
        for (size_t d = 0; d < 4; d++)
            work->points[d * part->padded + k] = svm->points[d * svm->padded + i];
        work->filled[k] = 0;
        part->label[k] = real ? all->label[i] : 0;
        part->slope[k] = all->slope[i] - gather(work->factor, i, work->grid);
        set_beta(part, k, real ? all->beta[i] : 0);
    }
    float enough = fmaxf((float)svm->tolerance / 2, gap_share);
    smo(part, work->points, (Rows){work->rows, work->filled}, part->padded, enough, &work->steps);
    for (size_t k = 0; k < set->count; k++) {
        size_t i = set->motes[k];
        float change = (float)(part->beta[k] - all->beta[i]);
        if (change != 0) spread(work->factor, i, change, work->grid);
        set_beta(all, i, part->beta[k]);
    }
}

/* Bring every slope up to date, and empty the grid. */
FUNCTION void flush(Work *work) {
    size_t count = work->svm->count;
    for (size_t i = 0; i < count; i++) work->all.slope[i] -= gather(work->factor, i, work->grid);
    memset(work->grid, 0, work->factor->cells * sizeof *work->grid);
    work->steps -= (int64_t)(count / 8 + 1); /* that took about as long */
}

FUNCTION void enlist(Set *set, uint8_t *chosen, size_t i) {
    if (!chosen[i]) set->motes[set->count++] = i;
    chosen[i] = 1;
}

/* Keep the set's free motes, and add the best riser and faller from each stretch of motes, so
 * that it covers the site and not only its worst spot. */
FUNCTION void choose_site_wide(Work *work, Set *set) {
    const Dual *all = &work->all;
    uint8_t *chosen = memset(work->chosen, 0, all->padded);
    size_t kept = 0;
    for (size_t k = 0; k < set->count; k++)
        if (is_free(all, set->motes[k])) set->motes[kept++] = set->motes[k];
    set->count = 0;
    for (size_t k = kept > CARRIED ? kept - CARRIED : 0; k < kept; k++)
        enlist(set, chosen, set->motes[k]);

    for (size_t stretch = 0; stretch < STRETCHES; stretch++) {
        size_t end = (stretch + 1) * all->padded / STRETCHES, riser = 0, faller = 0;
        float high = -FAR / 2, low = FAR / 2;
        for (size_t i = stretch * all->padded / STRETCHES; i < end; i++) {
            if (chosen[i]) continue;
            float rise = rising_slope(all, i), fall = falling_slope(all, i);
            if (rise > high) high = rise, riser = i;
            if (fall < low) low = fall, faller = i;
        }
        if (high > -FAR / 2) enlist(set, chosen, riser);
        if (low < FAR / 2) enlist(set, chosen, faller);
    }
}

/* A narrow kernel leaves thousands of motes free, each tied to its neighbours only. Those are
 * best solved tile by tile. A tile is a run of motes from each of two adjacent strips, and each
 * turn puts the seams somewhere else. */
FUNCTION void improve_tiles(Work *work, size_t turn, float gap_share) {
    const ptrdiff_t count = (ptrdiff_t)work->svm->count;
    const ptrdiff_t length = 8 * (ptrdiff_t)sqrt((double)count); /* as in strip_order() */
    const ptrdiff_t shift = (ptrdiff_t)(turn * 49 % TILE_RUN); /* the golden section of a run */
    Set tile;
    for (ptrdiff_t strip = -(ptrdiff_t)(turn % 2); strip * length < count; strip += 2) {
        for (ptrdiff_t start = -shift; start < length; start += TILE_RUN) {
            tile.count = 0;
            for (ptrdiff_t k = 0; k < 2 * TILE_RUN; k++) {
                ptrdiff_t along = start + k % TILE_RUN, i = (strip + k / TILE_RUN) * length + along;
                if (along >= 0 && along < length && i >= 0 && i < count)
                    tile.motes[tile.count++] = (size_t)i;
            }
            improve(work, &tile, gap_share);
        }
    }
}

/* Whether the kernel mostly falls below 0.4 across half a tile. */
FUNCTION bool is_narrow(const Svm *svm) {
    const float *x = svm->points, *y = x + svm->padded;
    size_t far_apart = 0;
    for (size_t i = TILE_RUN / 2; i < svm->count; i++) {
        float dx = x[i] - x[i - TILE_RUN / 2], dy = y[i] - y[i - TILE_RUN / 2];
        far_apart += dx * dx + dy * dy > 1.3f;
    }
    return 2 * far_apart > svm->count;
}

FUNCTION Status decompose(Work *work) {
    const bool narrow = is_narrow(work->svm);
    Set set = {0};
    for (size_t turn = 0; work->steps > 0; turn++) {
        float high, low;
        slope_range(&work->all, &high, &low);
        if (high - low < (float)work->svm->tolerance) return CONVERGED;
        choose_site_wide(work, &set);
        improve(work, &set, 0.2f * (high - low));
        size_t free_count = 0;
        for (size_t i = 0; narrow && i < work->all.padded; i++)
            free_count += is_free(&work->all, i);
        if (free_count > CROWDED) improve_tiles(work, turn, 0.1f * (high - low));
        flush(work);
    }
    return OUT_OF_STEPS;
}

FUNCTION Status solve_factored(const Svm *svm, const Factor *factor) {
    Work *work = malloc(sizeof *work);
    if (!work) return OUT_OF_MEMORY;
    work->svm = svm;
    work->factor = factor;
    work->steps = svm->max_steps;
    work->grid = calloc(factor->cells, sizeof *work->grid);
    work->chosen = malloc(svm->padded);
    bool has_all = dual_allocate(&work->all, svm->padded, svm->c);
    bool has_part = dual_allocate(&work->part, WORKING_LIMIT, svm->c);
    Status status = OUT_OF_MEMORY;
    if (has_all && has_part && work->grid && work->chosen) {
        dual_start(&work->all, svm);
        status = decompose(work);
        write_decision(&work->all, svm);
    }
    free(work->all.memory);
    free(work->part.memory);
    free(work->chosen);
    free(work->grid);
    free(work);
    return status;
}
