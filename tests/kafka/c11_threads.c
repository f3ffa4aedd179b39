// C11's threads in terms of POSIX's. librdkafka uses the former, and ThreadSanitizer sees only the
// latter: it crashes on a thread that it has not seen begin. In glibc the types have one layout.

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <threads.h>

static int Result(int code) {
  return code == 0           ? thrd_success
         : code == ETIMEDOUT ? thrd_timedout
         : code == EBUSY     ? thrd_busy
                             : thrd_error;
}

int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  return Result(pthread_create(thread, NULL, (void* (*)(void*))start, argument));
}

int thrd_join(thrd_t thread, int* result) {
  void* value = NULL;
  const int code = pthread_join(thread, &value);
  if (result != NULL) *result = (int)(intptr_t)value;
  return Result(code);
}

int thrd_detach(thrd_t thread) { return Result(pthread_detach(thread)); }

int mtx_lock(mtx_t* mutex) { return Result(pthread_mutex_lock((pthread_mutex_t*)mutex)); }
int mtx_trylock(mtx_t* mutex) { return Result(pthread_mutex_trylock((pthread_mutex_t*)mutex)); }
int mtx_unlock(mtx_t* mutex) { return Result(pthread_mutex_unlock((pthread_mutex_t*)mutex)); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy((pthread_mutex_t*)mutex); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return Result(pthread_cond_wait((pthread_cond_t*)condition, (pthread_mutex_t*)mutex));
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const struct timespec* time) {
  return Result(pthread_cond_timedwait((pthread_cond_t*)condition, (pthread_mutex_t*)mutex, time));
}
