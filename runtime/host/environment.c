// Settings that libraries read from the environment as they load, which is before main.
#include <stdlib.h>

// By default libgomp's idle threads spin for milliseconds. Beside a second process on the same cores, they
// take the time that the working threads need, and a region of 12 µs lasts 8 ms.
__attribute__((constructor)) static void limit_spinning(void) {
  if (!getenv("OMP_WAIT_POLICY")) setenv("GOMP_SPINCOUNT", "300", 0);
}
