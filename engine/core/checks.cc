#include "core/checks.h"

#include <array>
#include <bit>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"

namespace priorstream::core {
namespace {

constexpr std::size_t kBookmarkBytes = 64;

// Protobuf's own test is not public.
bool IsUtf8(std::string_view text) {
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t i = 0; i < text.size();) {
    const auto lead = static_cast<unsigned char>(text[i++]);
    if (lead < 0x80) continue;
    const int length = std::countl_one(lead);
    if (length < 2 || length > 4) return false;
    char32_t code = lead & (0x7F >> length);
    for (int k = 1; k < length; ++k, ++i) {
      if (i == text.size() || (text[i] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[i] & 0x3F);
    }
    if (code < kSmallest[length] || code > 0x10FFFF || (code >> 11) == (0xD800 >> 11)) return false;
  }
  return true;
}

absl::Status CheckText(absl::string_view field, const std::string& text) {
  if (IsUtf8(text)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      field, " = ", Quote(text), " is not UTF-8; convert it, or write binary ids in hexadecimal"));
}

absl::Status CheckName(absl::string_view field, const std::string& name) {
  if (name.size() <= limits::kNameBytes) return CheckText(field, name);
  return absl::InvalidArgumentError(absl::StrCat(field, " = ", Quote(name), " has ", name.size(),
                                                 " bytes; the limit is ", limits::kNameBytes));
}

absl::Status CheckTaskId(const std::string& id) {
  if (id.empty()) return absl::InvalidArgumentError("task is empty; give the task's id");
  return CheckName("task", id);
}

// Every string in and below `message`. Slow: not for rows.
absl::Status CheckAllText(const google::protobuf::Message& message) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? reflection.FieldSize(message, field) : 1); ++i) {
      if (field->type() == FieldDescriptor::TYPE_STRING) {
        RETURN_IF_ERROR(
            CheckText(field->name(), many ? reflection.GetRepeatedString(message, field, i)
                                          : reflection.GetString(message, field)));
      } else if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
        RETURN_IF_ERROR(CheckAllText(many ? reflection.GetRepeatedMessage(message, field, i)
                                          : reflection.GetMessage(message, field)));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNamedText(const v1::NamedFeatures& features) {
  for (const auto& [name, value] : features.numbers()) RETURN_IF_ERROR(CheckText("feature", name));
  for (const auto& [name, category] : features.categories()) {
    RETURN_IF_ERROR(CheckText("feature", name));
    RETURN_IF_ERROR(CheckText("category", category));
  }
  for (const auto& [name, list] : features.lists()) {
    RETURN_IF_ERROR(CheckText("feature", name));
    for (const std::string& value : list.values()) RETURN_IF_ERROR(CheckText("category", value));
  }
  return absl::OkStatus();
}

absl::Status CheckRowsText(const v1::Rows& rows) {
  for (const std::string& item : rows.items()) RETURN_IF_ERROR(CheckText("item", item));
  for (const std::string& value : rows.shared()) RETURN_IF_ERROR(CheckText("category", value));
  for (const v1::NamedFeatures& named : rows.named()) RETURN_IF_ERROR(CheckNamedText(named));
  return absl::OkStatus();
}

absl::Status CheckObserve(const v1::ObserveRequest& request) {
  RETURN_IF_ERROR(CheckTaskId(request.task()));
  if (request.has_attributes()) RETURN_IF_ERROR(CheckNamedText(request.attributes()));
  if (request.has_queries()) RETURN_IF_ERROR(CheckRowsText(request.queries()));
  return CheckRowsText(request.rows());
}

template <class Request>
absl::Status CheckWithOptions(const Request& request) {
  const std::int64_t jump = request.options().max_time_jump_microseconds();
  if (jump >= 0) return CheckAllText(request);
  return absl::InvalidArgumentError(absl::StrCat("max_time_jump_microseconds = ", jump,
                                                 " must not be negative; give 0 for no limit"));
}

}  // namespace

absl::Status CheckEnvelope(const v1::Request& request) {
  if (request.verb_case() == v1::Request::VERB_NOT_SET) {
    return absl::InvalidArgumentError(
        "the request has no verb that this release knows; set one, such as observe or predict");
  }
  RETURN_IF_ERROR(CheckName("model", ModelOf(request)));
  return IsChange(request) ? CheckProducer(request) : absl::OkStatus();
}

absl::Status CheckProducer(const v1::Request& request) {
  if (request.producer().empty()) {
    if (request.sequence() == 0) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("sequence = ", request.sequence(), " needs a producer; set both or neither"));
  }
  if (request.sequence() == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "sequence = 0 with producer = ", Quote(request.producer()), "; numbers start at 1"));
  }
  if (request.bookmark().size() > kBookmarkBytes) {
    return absl::InvalidArgumentError(absl::StrCat("bookmark has ", request.bookmark().size(),
                                                   " bytes; the limit is ", kBookmarkBytes));
  }
  return CheckName("producer", request.producer());
}

absl::Status CheckContents(const v1::Request& request) {
  switch (request.verb_case()) {
    case v1::Request::kObserve:
      return CheckObserve(request.observe());
    case v1::Request::kPredict:
      return CheckName("task", request.predict().task());
    case v1::Request::kRank:
      return CheckName("task", request.rank().task());
    case v1::Request::kRecommend:
      // A reply repeats some of these.
      for (const std::string& item : request.recommend().allow().items()) {
        RETURN_IF_ERROR(CheckText("item", item));
      }
      return CheckName("task", request.recommend().task());
    case v1::Request::kUpdateItems:
      for (const v1::UpdateItemsRequest::Update& update : request.update_items().items()) {
        RETURN_IF_ERROR(CheckText("item", update.item()));
        RETURN_IF_ERROR(CheckNamedText(update.features()));
      }
      return absl::OkStatus();
    case v1::Request::kGetTask:
      return CheckTaskId(request.get_task().task());
    case v1::Request::kForgetTask:
      return CheckTaskId(request.forget_task().task());
    case v1::Request::kRetract:
      RETURN_IF_ERROR(CheckTaskId(request.retract().task()));
      return CheckRowsText(request.retract().rows());
    case v1::Request::kCreateModel:
      return CheckWithOptions(request.create_model());
    case v1::Request::kUpdateModel:
      return CheckWithOptions(request.update_model());
    case v1::Request::kSetPrior:
      return CheckAllText(request.set_prior());
    default:
      return absl::OkStatus();
  }
}

void StartReply(const v1::Request& request, v1::Reply& reply) {
  reply.set_id(request.id());
  reply.set_code(0);
  reply.clear_message();
  reply.set_duplicate(false);
}

absl::Status UnknownModel(const std::string& name) {
  return absl::NotFoundError(
      absl::StrCat("model = ", Quote(name),
                   " does not exist; create it with CreateModel (in Python, create_model)"));
}

}  // namespace priorstream::core
