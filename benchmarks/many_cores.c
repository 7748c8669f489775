// Stands in for OpenMP's regions in many_cores.py. The threads of a region take turns on the calling one, as coroutines,
// and the time of each is logged. Preloaded, it gets oneDNN's and PyTorch's regions; generated code is linked to it.
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

enum { SERIAL, FORK, HAND_OFF, BARRIER, OPENING };
enum { MOST_THREADS = 256, STACK_BYTES = 1 << 20 };
typedef void (*Body)(void *);
int omp_get_max_threads(void);

// A phase is a stretch in which no thread waits for another. Its cause is what began it.
static struct Entry { int64_t phase, cause, body, nanoseconds; } *entries;
static int64_t count, room, phase, cause, started, jobs;
static int64_t reading;  // The nanoseconds that the clock itself adds to a turn.
static ucontext_t contexts[MOST_THREADS];
static char stacks[MOST_THREADS][STACK_BYTES];
static int thread, threads = 1, depth, is_open;
static Body body;
static void *data;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void log_turn(void) {
  int64_t elapsed = now() - started - reading;
  if (count < room) entries[count++] = (struct Entry){phase, cause, (int64_t)body, elapsed};
}

static void next_thread(void) {
  int from = thread;
  log_turn();
  thread = (thread + 1) % threads;
  if (!thread) phase++, cause = BARRIER;
  if (thread != from) swapcontext(&contexts[from], &contexts[thread]);
  started = now();
}

static void member(void) {
  started = now();
  body(data);
  next_thread();
}

static void begin(Body function, void *argument, int limit, int why) {
  if (depth++) return;
  log_turn();
  phase++, cause = why, body = function, data = argument, threads = limit ? limit : omp_get_max_threads();
  if (threads > MOST_THREADS) abort();
  for (int n = 1; n < threads; n++) {
    getcontext(&contexts[n]);
    contexts[n].uc_stack = (stack_t){.ss_sp = stacks[n], .ss_size = STACK_BYTES - n * 320};  // Other cache sets.
    makecontext(&contexts[n], member, 0);
  }
  started = now();
}

void GOMP_parallel_start(Body function, void *argument, int limit) { begin(function, argument, limit, FORK); }

void GOMP_parallel_end(void) {
  if (depth == 1) next_thread(), cause = SERIAL, body = 0, threads = 1;
  depth--;
}

void GOMP_parallel(Body function, void *argument, int limit, int flags) {
  begin(function, argument, limit, is_open ? HAND_OFF : FORK);
  jobs++;
  function(argument);
  GOMP_parallel_end();
}

void GOMP_barrier(void) { if (depth == 1) next_thread(); }
int omp_get_thread_num(void) { return depth == 1 ? thread : 0; }
int omp_get_num_threads(void) { return depth == 1 ? threads : 1; }
int omp_in_parallel(void) { return threads > 1; }
void GOMP_loop_static_start(void) { abort(); }

// As in runtime/jit/team.py.
int64_t together(Body function, void *argument, int64_t opens) {
  if (opens) log_turn(), phase++, cause = OPENING, started = now();
  jobs = 0, is_open = opens;
  function(argument);
  is_open = 0;
  return jobs;
}

void start_log(struct Entry *memory, int64_t length) {
  reading = INT64_MAX;
  for (int n = 0; n < 100; n++) {
    int64_t before = now(), elapsed = now() - before;
    if (elapsed < reading) reading = elapsed;
  }
  entries = memory, room = length, count = phase = 0, cause = SERIAL, started = now();
}

int64_t stop_log(void) {
  log_turn();
  room = 0;
  return count;
}
