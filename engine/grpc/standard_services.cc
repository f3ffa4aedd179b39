#include "grpc/standard_services.h"

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "google/protobuf/descriptor.pb.h"
#include "grpc/health.pb.h"
#include "grpc/reflection.pb.h"
#include "server/schema.h"

namespace priorstream::rpc {
namespace {

namespace health = grpc::health::v1;
namespace reflection = grpc::reflection::v1;
using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;

absl::Status ParseSmall(std::string_view bytes, google::protobuf::Message& message) {
  constexpr std::size_t kMostBytes = 4096;
  if (bytes.size() <= kMostBytes &&
      message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the message is not a ", message.GetTypeName(),
                                                 " of up to ", kMostBytes, " bytes"));
}

// The file that `find` gives for a pool, if it is one of the services'. The generated pool has the
// engine's stored messages too.
template <class Find>
const FileDescriptor* FindServedFile(const Find& find) {
  if (const FileDescriptor* file = find(server::CommentedSchema())) return file;
  const FileDescriptor* file = find(*DescriptorPool::generated_pool());
  return file == HealthService().file() || file == ReflectionService().file() ? file : nullptr;
}

void AddWithImports(const FileDescriptor& file, reflection::FileDescriptorResponse& files) {
  google::protobuf::FileDescriptorProto copy;
  file.CopyTo(&copy);
  file.CopyJsonNameTo(&copy);
  file.CopySourceCodeInfoTo(&copy);
  files.add_file_descriptor_proto(copy.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), files);
}

}  // namespace

const google::protobuf::ServiceDescriptor& VerbService() {
  return *v1::Request::descriptor()->file()->service(0);
}

const google::protobuf::ServiceDescriptor& HealthService() {
  return *health::HealthCheckRequest::descriptor()->file()->service(0);
}

const google::protobuf::ServiceDescriptor& ReflectionService() {
  return *reflection::ServerReflectionRequest::descriptor()->file()->service(0);
}

absl::Status AnswerHealth(server::Gateway& gateway, std::string_view request, bool watching,
                          std::string& frames) {
  using Response = health::HealthCheckResponse;
  health::HealthCheckRequest asked;
  RETURN_IF_ERROR(ParseSmall(request, asked));
  Response response;
  if (asked.service().empty() || asked.service() == VerbService().full_name()) {
    response.set_status(gateway.Ready() ? Response::SERVING : Response::NOT_SERVING);
  } else if (watching) {
    response.set_status(Response::SERVICE_UNKNOWN);
  } else {
    return absl::NotFoundError(absl::StrCat("there is no service ", Quote(asked.service()),
                                            "; ask for ", VerbService().full_name(), ", or none"));
  }
  return AppendFrame(response, frames);
}

absl::Status AnswerReflection(std::string_view request, std::string& frames) {
  reflection::ServerReflectionResponse response;
  RETURN_IF_ERROR(ParseSmall(request, *response.mutable_original_request()));
  const reflection::ServerReflectionRequest& asked = response.original_request();
  response.set_valid_host(asked.host());
  const bool extensions = asked.has_all_extension_numbers_of_type();
  const std::string& symbol =
      extensions ? asked.all_extension_numbers_of_type() : asked.file_containing_symbol();
  const FileDescriptor* file = FindServedFile([&](const DescriptorPool& pool) {
    return asked.has_file_by_filename() ? pool.FindFileByName(asked.file_by_filename())
                                        : pool.FindFileContainingSymbol(symbol);
  });
  if (asked.has_list_services()) {
    for (const auto* service : {&VerbService(), &HealthService(), &ReflectionService()}) {
      response.mutable_list_services_response()->add_service()->set_name(service->full_name());
    }
  } else if (file == nullptr) {
    response.mutable_error_response()->set_error_code(
        static_cast<int>(absl::StatusCode::kNotFound));
    response.mutable_error_response()->set_error_message("the schema has no such file or symbol");
  } else if (extensions) {
    // The schema has none.
    response.mutable_all_extension_numbers_response()->set_base_type_name(symbol);
  } else {
    AddWithImports(*file, *response.mutable_file_descriptor_response());
  }
  return AppendFrame(response, frames);
}

}  // namespace priorstream::rpc
