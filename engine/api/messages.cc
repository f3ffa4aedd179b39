#include "api/messages.h"

#include <array>
#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace priorstream {
namespace {

const std::string* ModelField(const v1::Request& request) {
  switch (request.verb_case()) {
    case v1::Request::kCreateModel:
      return &request.create_model().model();
    case v1::Request::kUpdateModel:
      return &request.update_model().model();
    case v1::Request::kDeleteModel:
      return &request.delete_model().model();
    case v1::Request::kObserve:
      return &request.observe().model();
    case v1::Request::kPredict:
      return &request.predict().model();
    case v1::Request::kRank:
      return &request.rank().model();
    case v1::Request::kRecommend:
      return &request.recommend().model();
    case v1::Request::kUpdateItems:
      return &request.update_items().model();
    case v1::Request::kListItems:
      return &request.list_items().model();
    case v1::Request::kSimilarItems:
      return &request.similar_items().model();
    case v1::Request::kGetTask:
      return &request.get_task().model();
    case v1::Request::kForgetTask:
      return &request.forget_task().model();
    case v1::Request::kRetract:
      return &request.retract().model();
    case v1::Request::kGetPrior:
      return &request.get_prior().model();
    case v1::Request::kSetPrior:
      return &request.set_prior().model();
    case v1::Request::kRefit:
      return &request.refit().model();
    case v1::Request::kStats:
      return &request.stats().model();
    default:
      return nullptr;
  }
}

}  // namespace

void SetError(const absl::Status& status, v1::Reply& reply) {
  reply.clear_result();
  reply.set_code(static_cast<int>(status.code()));
  reply.set_message(std::string(status.message()));
}

bool IsChange(const v1::Request& request) {
  return request.has_observe() || request.has_create_model() || request.has_delete_model() ||
         request.has_forget_task() || request.has_retract() || request.has_set_prior() ||
         request.has_refit() || request.has_update_items() || request.has_update_model();
}

const std::string& ModelOf(const v1::Request& request) {
  static const std::string kDefault = "default";
  const std::string* name = ModelField(request);
  return name == nullptr || name->empty() ? kDefault : *name;
}

std::string Quote(std::string_view text) {
  constexpr std::size_t kShown = 80;
  const bool cut = text.size() > kShown;
  const absl::string_view shown(text.data(), cut ? kShown : text.size());
  // ASCII only: a reply's message must be valid UTF-8, whatever bytes came in.
  return absl::StrCat("\"", absl::CHexEscape(shown), cut ? "...\"" : "\"");
}

std::string Number(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace priorstream
