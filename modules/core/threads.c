#include "core/threads.h"

#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdlib.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "core/machine.h"
#include "core/simd.h"

// A worker is worth waking for about this much work.
static const double SHARE_NS = 25e3;

enum { MAX_BLOCKS = 1024 };

static int thread_count;

int neap_threads(void) {
  if (!thread_count)
    neap_set_threads(getenv("OMP_NUM_THREADS") ? omp_get_max_threads() : neap_machine_cores());
  return thread_count;
}

// OpenBLAS and oneDNN divide their work before they ask for a team. Given a smaller one, the first waits for
// ever and the second leaves out the missing threads' sums. So OpenMP must be able to grant the count.
void neap_set_threads(int count) {
  int most = omp_get_max_active_levels() > 0 ? (int)neap_min(omp_get_thread_limit(), NEAP_MAX_THREADS) : 1;
  thread_count = (int)neap_max(1, neap_min(count, most));
  omp_set_dynamic(false);
  omp_set_num_threads(thread_count);
}

static void run_share(NeapLoopBody *body, void *context, int64_t begin, int64_t end, int worker) {
#ifdef __x86_64__
  enum { FLUSH_SUBNORMALS = 0x8040 };
  unsigned control = _mm_getcsr();
  _mm_setcsr(control | FLUSH_SUBNORMALS);
  body(context, begin, end, worker);
  _mm_setcsr(control);
#else
  body(context, begin, end, worker);
#endif
}

void neap_parallel_for(int64_t count, double item_ns, NeapLoopBody *body, void *context) {
  if (count <= 0) return;
  int threads = neap_threads();
  int64_t worthwhile = (int64_t)fmin((double)count, (double)count * item_ns / SHARE_NS);
  if (threads == 1 || worthwhile < 2 || omp_in_parallel()) {
    run_share(body, context, 0, count, 0);
    return;
  }
  // The team is always whole, because libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(threads)
  {
    int worker = omp_get_thread_num();
    int64_t workers = neap_min(omp_get_num_threads(), worthwhile);
    if (worker < workers)
      run_share(body, context, count * worker / workers, count * (worker + 1) / workers, worker);
  }
}

typedef struct {
  NeapBlockTotal *total;
  void *context;
  int64_t count, block;
  double *totals;
} Blocks;

static void total_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Blocks *blocks = context;
  for (int64_t i = begin; i < end; i++)
    blocks->totals[i] =
        blocks->total(blocks->context, i * blocks->block, neap_min((i + 1) * blocks->block, blocks->count));
}

static double combine_blocks(int64_t count, int64_t block, double item_ns, NeapBlockTotal *total,
                             void *context, bool largest) {
  double totals[MAX_BLOCKS];
  block = neap_max(neap_max(block, 1), neap_divide_up(count, MAX_BLOCKS));
  int64_t block_count = neap_divide_up(count, block);
  neap_parallel_for(block_count, item_ns * (double)count / (double)neap_max(block_count, 1), total_blocks,
                    &(Blocks){total, context, count, block, totals});
  double result = largest ? -INFINITY : 0;
  for (int64_t i = 0; i < block_count; i++) {
    if (!largest)
      result += totals[i];
    else if (totals[i] > result || isnan(totals[i]))
      result = totals[i];
  }
  return result;
}

double neap_parallel_sum(int64_t count, int64_t block, double item_ns, NeapBlockTotal *total, void *context) {
  return combine_blocks(count, block, item_ns, total, context, false);
}

double neap_parallel_max(int64_t count, int64_t block, double item_ns, NeapBlockTotal *total, void *context) {
  return combine_blocks(count, block, item_ns, total, context, true);
}
