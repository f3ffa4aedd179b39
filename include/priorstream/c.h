/* The engine, for C and for any language that can call it. Link with -lpriorstream.
 *
 * Requests and replies are the serialised `Request` and `Reply` of service.proto. Every `int`
 * that is returned is a status code, numbered as in gRPC: 0 is success. Whatever a function hands
 * out through a pointer is the caller's, to release with `priorstream_free`.
 *
 * Any number of threads may call one engine at once. A forked child must not use its parent's.
 */
#ifndef PRIORSTREAM_C_H_
#define PRIORSTREAM_C_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct priorstream_engine priorstream_engine;

/* Such as "0.2.0". Not to be freed. */
const char* priorstream_version(void);

/* `options` is NULL, or a list of "name=value" that ends with NULL. The names are those of
 * `EngineOptions`, and one that this release does not know is refused:
 *
 *   data_dir=PATH            keep the state there; without it, in memory only
 *   create_if_missing=false  refuse a directory that has no data
 *   sync=false               acknowledge a change before it reaches the disk
 *   memory_budget=BYTES      leave cold tasks on disk beyond this
 *   threads=N                share a batch of Observe requests among so many
 *   max_models=N
 *
 * On failure `*engine` is NULL and `*message` says why. On success `*message` is NULL.
 * `message` itself may be NULL. */
int priorstream_open(const char* const* options, priorstream_engine** engine, char** message);

/* Runs one request, and returns the code of its reply. Bytes that are no request get a reply
 * with an error. `*reply` is NULL only if there was no memory for it. */
int priorstream_call(priorstream_engine* engine, const void* request, size_t request_size,
                     void** reply, size_t* reply_size);

/* Runs requests in order, with the results of one call each, but faster. Each request comes
 * after its length as a varint, which protobuf libraries call "delimited", and so does each reply.
 * Each succeeds or fails alone, and the first code that is not 0 is returned. If the lengths do
 * not add up to `requests_size`, nothing is run and there is one reply, with an error. */
int priorstream_call_many(priorstream_engine* engine, const void* requests, size_t requests_size,
                          void** replies, size_t* replies_size);

/* Stores everything and releases the engine, even on failure. No call may be under way, or come
 * after. `message` is as in `priorstream_open`. A NULL engine is ignored. */
int priorstream_close(priorstream_engine* engine, char** message);

/* NULL is ignored. */
void priorstream_free(void* memory);

#ifdef __cplusplus
}
#endif

#endif /* PRIORSTREAM_C_H_ */
