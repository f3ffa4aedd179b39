/* Creates a model through the C interface, and asks for the list of models. */
#include <priorstream/c.h>
#include <stdio.h>

/* Your protobuf library makes such bytes from service.proto. These two are
 * `create_model { model: "shop" }` and `list_models {}`. */
static const unsigned char kCreate[] = {0x82, 0x01, 0x06, 0x0a, 0x04, 's', 'h', 'o', 'p'};
static const unsigned char kList[] = {0x8a, 0x01, 0x00};

static int call(priorstream_engine* engine, const void* request, size_t request_size) {
  void* reply;
  size_t reply_size;
  const int code = priorstream_call(engine, request, request_size, &reply, &reply_size);
  printf("code %d, and a Reply of %zu bytes\n", code, reply_size);
  priorstream_free(reply);
  return code;
}

int main(void) {
  const char* options[] = {"threads=2", NULL};
  priorstream_engine* engine;
  char* message;
  if (priorstream_open(options, &engine, &message) != 0) {
    fprintf(stderr, "%s\n", message);
    priorstream_free(message);
    return 1;
  }
  const int failed = call(engine, kCreate, sizeof kCreate) || call(engine, kList, sizeof kList);
  return priorstream_close(engine, NULL) || failed;
}
