/* relay one|many THREADS [OPTION...]: opens an engine, and gives it each file that a line of the
 * input names, from so many threads at once. Prints the codes, and writes FILE.reply. */
#include <priorstream/c.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostThreads = 16, kMostBytes = 1 << 24 };

static priorstream_engine* engine;
static int many;
static char request[kMostBytes];
static size_t request_size;

struct outcome {
  int code;
  void* reply;
  size_t size;
};

static void* call(void* argument) {
  struct outcome* out = argument;
  out->code = (many ? priorstream_call_many : priorstream_call)(engine, request, request_size,
                                                                &out->reply, &out->size);
  return NULL;
}

static void relay(const char* path, int count) {
  pthread_t threads[kMostThreads];
  struct outcome outcomes[kMostThreads];
  char reply_path[4200];
  FILE* file = fopen(path, "rb");
  request_size = fread(request, 1, sizeof request, file);
  fclose(file);
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, call, &outcomes[i]);
  snprintf(reply_path, sizeof reply_path, "%s.reply", path);
  file = fopen(reply_path, "wb");
  for (int i = 0; i < count; ++i) {
    pthread_join(threads[i], NULL);
    printf("%d\n", outcomes[i].code);
    fwrite(outcomes[i].reply, 1, outcomes[i].size, file);
    priorstream_free(outcomes[i].reply);
  }
  fclose(file);
}

int main(int argc, char** argv) {
  char path[4096];
  char* message;
  if (argc < 3 || atoi(argv[2]) > kMostThreads) return 2;
  many = strcmp(argv[1], "many") == 0;
  printf("%s\n", priorstream_version());
  const int code = priorstream_open((const char* const*)argv + 3, &engine, &message);
  /* Without an engine, the calls below must still be answered. */
  if (code != 0) printf("%d %s\n", code, message);
  priorstream_free(message);
  while (fgets(path, sizeof path, stdin) != NULL) relay(strtok(path, "\n"), atoi(argv[2]));
  return priorstream_close(engine, NULL);
}
