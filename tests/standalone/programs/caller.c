/* Calls library.vlad. It is C and C++ alike, and prints each check that fails. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "libfit.h"

#define CHECK(condition) ((condition) ? 0 : printf("line %d: %s [%s]\n", __LINE__, #condition, fit_last_error()))

static int near(double x, double y) { return fabs(x - y) <= 1e-12 * (1 + fabs(y)); }

static int says(const char *words) { return strstr(fit_last_error(), words) != NULL; }

static void check_gradient(size_t n, double start) {
    double x[200], gradient[200];
    for (size_t i = 0; i < n; i++) x[i] = start + 0.01 * (double)i;
    CHECK(fit_rosenbrock_gradient(x, n, gradient, n, NULL) == VLAD_OK);
    for (size_t i = 0; i < n; i++) {
        double slope = i ? 200 * (x[i] - x[i - 1] * x[i - 1]) : 0;
        if (i + 1 < n) slope += -400 * x[i] * (x[i + 1] - x[i] * x[i]) - 2 * (1 - x[i]);
        CHECK(near(gradient[i], slope));
    }
}

/* The data are 1, 2 and 6. */
static void check_reals(void) {
    double value, by_mu, by_sigma, range[] = {1, 3};
    int inside = -1;
    CHECK(fit_log_likelihood(2, 2, &value) == VLAD_OK && near(value, -17.0 / 8 - 3 * log(2)));
    CHECK(fit_nabla_log_likelihood(2, 2, &by_mu, &by_sigma) == VLAD_OK);
    CHECK(near(by_mu, 3.0 / 4) && near(by_sigma, 17.0 / 8 - 3.0 / 2));
    CHECK(fit_in_p(2, range[0], range[1], &inside) == VLAD_OK && inside == 1);
    CHECK(fit_in_p(4, range[0], range[1], &inside) == VLAD_OK && inside == 0);
    CHECK(fit_hello() == VLAD_OK);
}

static void check_sizes(void) {
    double row[] = {1, 2, 3}, cells[7] = {-1}, list[] = {5, 1, 7};
    size_t shape[2], length;
    CHECK(fit_table(2, row, 3, NULL, 0, shape) == VLAD_WRONG_SIZE && shape[0] == 2 && shape[1] == 3);
    CHECK(fit_table(2, row, 3, cells, 5, shape) == VLAD_WRONG_SIZE && says("size 6") && cells[0] == -1);
    CHECK(fit_table(2, row, 3, cells, 7, NULL) == VLAD_WRONG_SIZE);
    CHECK(fit_table(2, row, 3, cells, 7, shape) == VLAD_OK && cells[0] == 0 && cells[5] == 3);
    CHECK(fit_table(0, row, 3, cells, 7, shape) == VLAD_OK && shape[0] == 0);
    CHECK(fit_above_x(list, 4, list, 3, &length) == VLAD_OK && length == 2 && list[0] == 5 && list[1] == 7);
    CHECK(fit_above_x(list, 9, list, 3, &length) == VLAD_OK && length == 0);
}

/* Long arrays are read where they lie, unless they start at one place or a result goes there. */
static void check_sharing(void) {
    static double a[300], b[300], c[300], d[300];
    for (int i = 0; i < 300; i++) a[i] = i, b[i] = 1000 + i;
    CHECK(fit_exchange(a, 200, a, 300, c, 300, NULL, d, 200, NULL) == VLAD_OK);
    CHECK(a[0] == 0 && c[0] == -1 && c[299] == 299 && d[199] == 199 && d[200] == 0);
    CHECK(fit_exchange(a, 300, b, 300, a, 300, NULL, c, 300, NULL) == VLAD_OK);
    CHECK(b[0] == 1000 && a[0] == -1 && a[299] == 1299 && c[0] == 0 && c[299] == 299);
}

static void check_errors(void) {
    double result = -1, row[] = {1};
    char text[8];
    CHECK(fit_root(-4, &result) == VLAD_ERROR && says("library.vlad:21:30: error: négative: -4") && result == -1);
    CHECK(fit_copy_error(text, sizeof text) == 7 && !strncmp(text, fit_last_error(), 7) && !text[7]);
    CHECK(fit_root(0, &result) == VLAD_ERROR && says("none"));
    CHECK(fit_root(4, NULL) == VLAD_BAD_ARGUMENT && says("result is a null pointer"));
    CHECK(fit_rosenbrock_gradient(NULL, 2, row, 1, NULL) == VLAD_BAD_ARGUMENT);
    CHECK(fit_rosenbrock_gradient(row, (size_t)-1, row, 1, NULL) == VLAD_BAD_ARGUMENT);
    CHECK(fit_rosenbrock_gradient(NULL, 0, NULL, 0, NULL) == VLAD_ERROR && says("-1"));
    CHECK(fit_table(1e12, row, 1, NULL, 0, NULL) == VLAD_OUT_OF_MEMORY && says("64M"));
    CHECK(fit_depth(-1, &result) == VLAD_TOO_DEEP && says("1100000"));
    CHECK(fit_root(4, &result) == VLAD_OK && result == 2);
}

static void check_records(void) {
    double xs[] = {2, 4}, forces[2], period;
    int stiff;
    CHECK(fit_spring(6, 3, 1, xs, 2, &stiff, forces, 2, NULL, &period) == VLAD_OK);
    CHECK(stiff && forces[0] == 6 && forces[1] == 18 && period == 0.5);
    CHECK(fit_spring(6, -3, 1, xs, 2, &stiff, forces, 2, NULL, &period) == VLAD_ERROR && says("(record (other 0))"));
}

static void *work(void *argument) {
    double number = *(double *)argument, result;
    char own[32];
    snprintf(own, sizeof own, ": -%g\n", number);
    CHECK(!*fit_last_error());
    for (int call = 0; call < 40; call++) {
        CHECK(fit_root(-number, &result) == VLAD_ERROR);
        check_gradient((size_t)(2 + call), number);
        CHECK(says(own));
        if (call % 16 == 15) fit_release();
    }
    if (number == 1) CHECK(fit_depth(1000000, &result) == VLAD_OK && result == 1000000);
    return NULL;
}

static void check_threads(void) {
    pthread_t threads[4];
    double numbers[] = {1, 2, 3, 4};
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 256 << 10);
    for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], &small_stack, work, &numbers[i]));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    pthread_attr_destroy(&small_stack);
}

int main(void) {
    check_gradient(2, -1.2);
    fit_set_threads(1);
    check_gradient(200, -1);
    check_reals();
    check_sizes();
    check_sharing();
    check_errors();
    check_records();
    check_threads();
    return 0;
}
