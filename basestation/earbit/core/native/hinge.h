/* Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).
 *
 * The dual of `Hinge` is (17) or (18): maximise sum(alpha) - |Z'alpha|^2 / 2 over 0 <= alpha <= c.
 * Keeping u = Z'alpha makes a step cost one row of Z.
 */

typedef struct {
    const double *z;
    double alpha, step; /* step = 1 / |z|^2 */
} Sample;

FUNCTION double dot(const double *a, const double *b, size_t padded) {
    Doubles even = {0}, odd = {0};
    for (size_t k = 0; k < padded; k += 2 * DOUBLE_LANES) {
        even = multiply_add(load_doubles(a + k), load_doubles(b + k), even);
        size_t next = k + DOUBLE_LANES;
        odd = multiply_add(load_doubles(a + next), load_doubles(b + next), odd);
    }
    double lanes[DOUBLE_LANES], sum = 0;
    store_doubles(lanes, even + odd);
    for (size_t k = 0; k < DOUBLE_LANES; k++) sum += lanes[k];
    return sum;
}

FUNCTION void swap_samples(Sample *a, Sample *b) {
    Sample held = *a;
    *a = *b;
    *b = held;
}

/* Visit the active samples in random order, and return the worst violation met. A sample that
 * presses on its bound by more than `settled` is moved behind the active ones. */
FUNCTION double sweep(const Hinge *job, Sample *samples, size_t *active, double settled,
                      uint64_t *random) {
    double worst = 0, *u = job->u;
    for (size_t k = 0; k < *active;) {
        *random = *random * 6364136223846793005u + 1442695040888963407u;
        Sample *sample = samples + k;
        swap_samples(sample, sample + (((*random >> 32) * (*active - k)) >> 32));
        const double *z = sample->z;
        double slope = 1 - dot(z, u, job->padded);
        if (slope <= 0 ? sample->alpha == 0 : sample->alpha == job->c) {
            if (fabs(slope) > settled) swap_samples(sample, samples + --*active);
            else k++;
            continue;
        }
        worst = fabs(slope) > worst ? fabs(slope) : worst;
        double alpha = sample->alpha + slope * sample->step;
        alpha = alpha < 0 ? 0 : alpha > job->c ? job->c : alpha;
        Doubles change = every(alpha - sample->alpha);
        sample->alpha = alpha;
        for (size_t d = 0, end = job->padded; d < end; d += DOUBLE_LANES)
            store_doubles(u + d, multiply_add(change, load_doubles(z + d), load_doubles(u + d)));
        k++;
    }
    return worst;
}

FUNCTION Status solve_hinge(const Hinge *job) {
    Sample *samples = malloc((job->count + 1) * sizeof *samples);
    if (!samples) return OUT_OF_MEMORY;
    memset(job->u, 0, job->padded * sizeof *job->u);
    for (size_t i = 0; i < job->count; i++) {
        const double *z = job->z + i * job->padded;
        samples[i] = (Sample){z, 0, 1 / (dot(z, z, job->padded) + 1e-300)};
    }
    Status status = OUT_OF_STEPS;
    uint64_t random = 0;
    size_t active = job->count;
    double worst = INFINITY, recheck = 0;
    for (int64_t steps = job->max_steps; steps > 0 && status != CONVERGED;) {
        bool whole = active == job->count;
        steps -= (int64_t)active + 1;
        worst = sweep(job, samples, &active, worst, &random);
        if (whole) {
            if (worst < job->tolerance) status = CONVERGED;
            recheck = fmax(job->tolerance, worst / 4);
        } else if (worst < recheck) {
            active = job->count;
        }
    }
    free(samples);
    return status;
}
