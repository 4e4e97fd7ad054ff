/* Fits a line by gradient descent. After building model.vlad:  cc fit.c ./libmodel.so -o fit */
#include <stdio.h>

#include "libmodel.h"

int main(void) {
    const double x[] = {0, 1, 2, 3}, y[] = {1, 3, 4, 8};
    double line[2] = {0, 0}, gradient[2], loss;
    for (int step = 0; step < 1000; step++) {
        if (model_fit(line, 2, x, 4, y, 4, &loss, gradient, 2, NULL) != VLAD_OK) {
            fprintf(stderr, "%s\n", model_last_error());
            return 1;
        }
        for (int i = 0; i < 2; i++) line[i] -= 0.05 * gradient[i];
    }
    printf("intercept %.6f, slope %.6f, loss %.6f\n", line[0], line[1], loss);
    return 0;
}
