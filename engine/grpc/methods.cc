#include "grpc/methods.h"

#include <array>
#include <map>

#include "api/frame.h"
#include "api/messages.h"
#include "api/prescan.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "grpc/standard_services.h"
#include "server/verbs.h"

namespace priorstream::rpc {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

int VerbTaking(const google::protobuf::Descriptor* request) {
  for (const auto& [name, field] : server::Verbs()) {
    if (field->message_type() == request) return field->number();
  }
  return 0;
}

std::map<std::string, Method> ListMethods() {
  std::map<std::string, Method> methods;
  const auto add = [&methods](const google::protobuf::ServiceDescriptor& service,
                              Method::Kind kind) {
    for (int i = 0; i < service.method_count(); ++i) {
      const auto& method = *service.method(i);
      methods["/" + std::string(service.full_name()) + "/" + std::string(method.name())] = {
          kind, VerbTaking(method.input_type()), method.client_streaming(),
          method.server_streaming()};
    }
  };
  add(VerbService(), Method::Kind::kVerbs);
  add(HealthService(), Method::Kind::kHealth);
  add(ReflectionService(), Method::Kind::kReflection);
  // The same messages under the name that many clients still ask for.
  methods["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"] =
      methods.at("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo");
  return methods;
}

void AppendVarint(std::uint64_t value, std::string& out) {
  std::array<std::uint8_t, 10> bytes{};
  out.append(bytes.data(),
             google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
}

// Unlike a frame's length, a gRPC message's can be trusted, so the requests after it go on.
void RefuseMalformed(server::Gateway& gateway, std::string_view frames,
                     server::BatchResult& result) {
  std::string_view last;
  for (frames = frames.substr(0, result.consumed); !frames.empty();) last = **TakeFrame(frames);
  const absl::Status status = absl::InvalidArgumentError(
      "the message is not the method's request in protobuf, with its strings in UTF-8");
  gateway.CountRefusal(v1::Request::VERB_NOT_SET, status);
  v1::Reply reply;
  if (const auto credentials = ReadCredentials(last)) reply.set_id(credentials->id);
  SetError(status, reply);
  AppendFrame(reply, result.replies).IgnoreError();
  result.malformed = absl::OkStatus();
}

}  // namespace

const Method* FindMethod(const std::string& path) {
  static const std::map<std::string, Method> methods = ListMethods();
  const auto found = methods.find(path);
  return found == methods.end() ? nullptr : &found->second;
}

void AppendFrameHead(const Method& method, std::uint64_t position, std::string_view envelope,
                     std::size_t size, std::string& frames) {
  std::string head(envelope);
  if (method.verb != 0) {
    AppendVarint(Wire::MakeTag(v1::Request::kIdFieldNumber, Wire::WIRETYPE_VARINT), head);
    AppendVarint(position, head);
    AppendVarint(Wire::MakeTag(method.verb, Wire::WIRETYPE_LENGTH_DELIMITED), head);
    AppendVarint(size, head);
  }
  AppendVarint(head.size() + size, frames);
  frames += head;
}

server::BatchResult RunMethod(const Method& method, server::Gateway& gateway, server::Access access,
                              std::string_view frames, std::size_t reply_bytes,
                              server::Clock::time_point arrival) {
  server::BatchResult result;
  if (method.kind == Method::Kind::kVerbs) {
    result = server::RunFrames(gateway, frames, reply_bytes, arrival, access);
    if (!result.malformed.ok()) RefuseMalformed(gateway, frames, result);
    return result;
  }
  std::string_view rest = frames;
  const std::string_view request = **TakeFrame(rest);
  result.consumed = frames.size() - rest.size();
  result.malformed = method.kind == Method::Kind::kHealth
                         ? AnswerHealth(gateway, request, method.many_replies, result.replies)
                         : AnswerReflection(request, result.replies);
  return result;
}

std::string_view SplitReply(std::string_view reply, int verb, v1::Reply& rest) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(reply.data()),
                                            static_cast<int>(reply.size()));
  for (std::uint32_t tag = in.ReadTag(); tag != 0; tag = in.ReadTag()) {
    int size = 0;
    if (Wire::GetTagFieldNumber(tag) == verb && in.ReadVarintSizeAsInt(&size)) {
      // With a result, the rest is only the id.
      return reply.substr(in.CurrentPosition(), size);
    }
    Wire::SkipField(&in, tag);
  }
  rest.ParseFromArray(reply.data(), static_cast<int>(reply.size()));
  return {};
}

}  // namespace priorstream::rpc
