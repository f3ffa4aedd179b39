#include "api/reuse.h"

#include <cstdint>

#include "google/protobuf/io/coded_stream.h"

namespace priorstream {

v1::ObserveRequest& ResetToObserve(v1::Request& request) {
  v1::ObserveRequest* observe = request.release_observe();
  request.Clear();
  request.set_allocated_observe(observe);
  observe = request.mutable_observe();
  v1::Rows* rows = observe->release_rows();
  observe->Clear();
  observe->set_allocated_rows(rows);
  observe->mutable_rows()->Clear();
  return *observe;
}

bool ParseReusing(std::string_view bytes, v1::Request& request) {
  const int size = static_cast<int>(bytes.size());
  if (request.observe().has_rows()) {
    ResetToObserve(request);
    google::protobuf::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                              size);
    if (!request.MergeFromCodedStream(&in) || !in.ConsumedEntireMessage()) return false;
    // Otherwise the bytes may have had no rows, or no verb.
    const v1::Rows& rows = request.observe().rows();
    if (!request.has_observe() || !rows.labels().empty() || !rows.items().empty()) return true;
  }
  return request.ParseFromArray(bytes.data(), size);
}

}  // namespace priorstream
