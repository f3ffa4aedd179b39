#include "server/schema.h"

#include "google/protobuf/descriptor.pb.h"

namespace priorstream::server {
namespace {

constexpr unsigned char kDescriptorSet[] = {
#include "server/schema.inc"
};

}  // namespace

const google::protobuf::DescriptorPool& CommentedSchema() {
  static const auto* const pool = [] {
    google::protobuf::FileDescriptorSet set;
    set.ParseFromArray(kDescriptorSet, sizeof(kDescriptorSet));
    auto* built = new google::protobuf::DescriptorPool;
    for (const auto& file : set.file()) built->BuildFile(file);
    return built;
  }();
  return *pool;
}

}  // namespace priorstream::server
