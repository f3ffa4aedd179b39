#ifndef PRIORSTREAM_GRPC_METHODS_H_
#define PRIORSTREAM_GRPC_METHODS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/frame_batch.h"

// What gRPC's methods mean, apart from how their messages are moved. A call's messages are made
// into frames, so that they take the same way to the service as those of --listen.
namespace priorstream::rpc {

struct Method {
  enum class Kind : std::uint8_t { kVerbs, kHealth, kReflection };

  Kind kind = Kind::kVerbs;
  // The field of `Request` that each of its messages fills. 0 if they are whole.
  int verb = 0;
  bool many_requests = false;
  bool many_replies = false;

  // Whether it is answered with a verb's result alone, and not with a `Reply`.
  bool is_bare() const { return verb != 0 && !many_replies; }
};

// Null if `path`, such as "/priorstream.v1.Priorstream/Observe", is no method.
const Method* FindMethod(const std::string& path);

// The most that `AppendFrameHead` adds to a message, beside `envelope`.
inline constexpr std::size_t kWrappingBytes = 32;

// Appends what makes a frame of the `size` bytes that are to follow, which are the call's message
// number `position`. `envelope` is further fields of its `Request`, serialised.
void AppendFrameHead(const Method& method, std::uint64_t position, std::string_view envelope,
                     std::size_t size, std::string& frames);

// Answers the first of `frames`, and perhaps more, as `RunFrames` does. If `malformed` is set, the
// call ends with it. Blocks.
server::BatchResult RunMethod(const Method& method, server::Gateway& gateway, server::Access access,
                              std::string_view frames, std::size_t reply_bytes,
                              server::Clock::time_point arrival);

// Parses a serialised `Reply` but for its result, which is returned as it is.
std::string_view SplitReply(std::string_view reply, int verb, v1::Reply& rest);

}  // namespace priorstream::rpc

#endif  // PRIORSTREAM_GRPC_METHODS_H_
