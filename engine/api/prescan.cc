#include "api/prescan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/parse_limits.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

CodedInputStream StreamOver(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

// A field at one place in a `Request`. The schema has no cycles, so the places form a tree.
struct Place {
  std::string path;
  const FieldDescriptor* field = nullptr;
  FieldDescriptor::Type type = FieldDescriptor::TYPE_MESSAGE;
  Wire::WireType wire = Wire::WIRETYPE_LENGTH_DELIMITED;
  bool repeated = false;
  bool map = false;
  // The place of its oneof's first member, or its own.
  std::uint16_t slot = 0;
  // The places inside it come next, up to here.
  std::uint16_t end = 0;
  // By field number. 0, the root, stands for an unknown field.
  std::vector<std::uint16_t> children;
};

void AddPlaces(const google::protobuf::Descriptor& type, std::vector<Place>& places) {
  const std::size_t parent = places.size() - 1;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    const auto index = static_cast<std::uint16_t>(places.size());
    std::vector<std::uint16_t>& children = places[parent].children;
    children.resize(std::max<std::size_t>(children.size(), field.number() + 1));
    children[field.number()] = index;
    const auto* oneof = field.containing_oneof();
    places.push_back(
        {.path = absl::StrCat(places[parent].path, parent == 0 ? "" : ".", field.name()),
         .field = &field,
         .type = field.type(),
         .wire = Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field.type())),
         .repeated = field.is_repeated(),
         .map = field.is_map(),
         .slot = oneof == nullptr ? index : children[oneof->field(0)->number()],
         .end = 0,
         .children = {}});
    if (field.message_type() != nullptr) AddPlaces(*field.message_type(), places);
  }
  places[parent].end = static_cast<std::uint16_t>(places.size());
}

const std::vector<Place>& RequestPlaces() {
  static const std::vector<Place> places = [] {
    std::vector<Place> all(1);
    AddPlaces(*v1::Request::descriptor(), all);
    return all;
  }();
  return places;
}

// Each step returns false to stop: with `refusal_`, or without at malformed bytes.
class WireScanner {
 public:
  absl::StatusOr<Scanned> Run(std::string_view request) {
    held_ = request.size();
    if (ScanMessage(request, 0) && CheckKeys()) CheckUnderstood();
    if (!refusal_.ok()) return refusal_;
    return Scanned{held_, unknown_ > 0};
  }

 private:
  bool Refuse(absl::Status status) {
    refusal_ = std::move(status);
    return false;
  }

  template <class... Parts>
  bool Misread(const Parts&... parts) {
    return Refuse(absl::InvalidArgumentError(
        absl::StrCat("this is not a priorstream.v1.Request with one reading: ", parts...)));
  }

  bool Count(std::size_t& total, std::size_t more, const char* kind) {
    total += more;
    return total <= kListEntries || Refuse(TooManyEntries(kind));
  }

  bool ScanMessage(std::string_view bytes, std::size_t parent) {
    const std::vector<std::uint16_t>& children = places_[parent].children;
    CodedInputStream in = StreamOver(bytes);
    while (const std::uint32_t tag = in.ReadTag()) {
      const auto number = static_cast<std::size_t>(Wire::GetTagFieldNumber(tag));
      const Wire::WireType wire = Wire::GetTagWireType(tag);
      if (wire == Wire::WIRETYPE_START_GROUP) return Misread("field ", number, " is a group");
      const std::uint16_t index = number < children.size() ? children[number] : 0;
      if (index == 0) {
        if (!Wire::SkipField(&in, tag) || !NoteUnknown(parent, number)) return false;
        continue;
      }
      const Place& place = places_[index];
      const bool delimited = wire == Wire::WIRETYPE_LENGTH_DELIMITED;
      if (wire != place.wire && !(delimited && place.repeated)) {
        return Misread(place.path, " has wire type ", wire, ", which does not fit its type, ",
                       place.field->type_name());
      }
      if (!place.repeated && !NoteGiven(index, parent)) return false;
      if (delimited) {
        int size = 0;
        if (!in.ReadVarintSizeAsInt(&size) || !in.Skip(size)) return false;
        if (!ScanContents(bytes.substr(in.CurrentPosition() - size, size), index, parent)) {
          return false;
        }
      } else if (!(wire == Wire::WIRETYPE_VARINT ? ScanInteger(in, place)
                                                 : Wire::SkipField(&in, tag))) {
        return false;
      }
    }
    return in.ConsumedEntireMessage();
  }

  bool NoteUnknown(std::size_t parent, std::size_t number) {
    last_unknown_ = {parent, number};
    held_ += kHeldStringBytes;
    return ++unknown_ <= kUnknownFields ||
           Misread("it has more than ", kUnknownFields, " fields that this release does not know");
  }

  // The parts of a message are merged, and lose nothing unless a value is in both.
  bool NoteGiven(std::uint16_t index, std::size_t parent) {
    const Place& place = places_[index];
    const std::uint16_t before = std::exchange(given_[place.slot], index);
    if (before == 0) return true;
    if (before != index) {
      return Misread("it has both ", places_[before].path, " and ", place.path, "; give one");
    }
    return parent == 0 || place.type == FieldDescriptor::TYPE_MESSAGE ||
           Misread(place.path, " is given twice; send each request in a frame of its own");
  }

  bool ScanInteger(CodedInputStream& in, const Place& place) {
    std::uint64_t value = 0;
    if (!in.ReadVarint64(&value)) return false;
    const bool overflows = place.type == FieldDescriptor::TYPE_ENUM
                               ? !std::in_range<std::int32_t>(static_cast<std::int64_t>(value))
                               : place.type == FieldDescriptor::TYPE_UINT32 && value > UINT32_MAX;
    if (overflows) return Misread(place.path, " = ", value, " does not fit in 32 bits");
    held_ += kHeldNumberBytes;
    return !place.repeated || Count(integers_, 1, "integers");
  }

  bool ScanContents(std::string_view bytes, std::uint16_t index, std::size_t parent) {
    const Place& place = places_[index];
    if (place.wire == Wire::WIRETYPE_VARINT) {
      const auto count = static_cast<std::size_t>(
          std::ranges::count_if(bytes, [](unsigned char byte) { return byte < 0x80; }));
      held_ += count * kHeldNumberBytes;
      return Count(integers_, count, "integers");
    }
    if (place.wire != Wire::WIRETYPE_LENGTH_DELIMITED) return true;
    if (place.type != FieldDescriptor::TYPE_MESSAGE) {
      held_ += kHeldStringBytes;
      if (places_[parent].map && index == parent + 1) keys_.back().second = bytes;
      return !place.repeated || Count(strings_, 1, "strings");
    }
    held_ += place.map ? kHeldStringBytes : kHeldMessageBytes;
    if (!place.repeated) return ScanMessage(bytes, index);

    std::fill(given_.begin() + index, given_.begin() + place.end, 0);
    if (place.map) {
      keys_.emplace_back(index, "");
      if (keys_.size() - first_key_ > kMapEntries) return Refuse(TooManyKeys(place.path));
      return ScanMessage(bytes, index);
    }
    const std::size_t outer = std::exchange(first_key_, keys_.size());
    if (!Count(messages_, 1, "messages") || !ScanMessage(bytes, index) || !CheckKeys()) {
      return false;
    }
    keys_.resize(std::exchange(first_key_, outer));
    return true;
  }

  bool CheckKeys() {
    const auto first = keys_.begin() + static_cast<std::ptrdiff_t>(first_key_);
    std::sort(first, keys_.end());
    const auto twice = std::adjacent_find(first, keys_.end());
    return twice == keys_.end() ||
           Misread(places_[twice->first].path, " has the key ", Quote(twice->second), " twice");
  }

  void CheckUnderstood() {
    if (unknown_ == 0) return;
    const Place& observe = places_[places_[0].children[v1::Request::kObserveFieldNumber]];
    const Place& verb = places_[given_[observe.slot]];
    if (verb.field == nullptr || &verb == &observe) return;
    v1::Request empty;
    v1::Request::GetReflection()->MutableMessage(&empty, verb.field);
    if (!IsChange(empty)) return;
    const auto& [parent, number] = last_unknown_;
    Refuse(absl::InvalidArgumentError(absl::StrCat(
        parent == 0 ? "the request" : places_[parent].path, " has a field numbered ", number,
        ", which this release does not know; ", verb.path, " runs only if all of it is known")));
  }

  const std::vector<Place>& places_ = RequestPlaces();
  // By slot: the place that has been given. All the schema's fit without an allocation.
  absl::InlinedVector<std::uint16_t, 512> given_ =
      absl::InlinedVector<std::uint16_t, 512>(places_.size());
  // With their maps' places. Those from `first_key_` are of the innermost list entry.
  std::vector<std::pair<std::uint16_t, std::string_view>> keys_;
  std::size_t first_key_ = 0;
  std::size_t messages_ = 0;
  std::size_t strings_ = 0;
  std::size_t integers_ = 0;
  std::size_t unknown_ = 0;
  // Its message's place, and its number.
  std::pair<std::size_t, std::size_t> last_unknown_;
  std::size_t held_ = 0;
  absl::Status refusal_;
};

}  // namespace

std::optional<Credentials> ReadCredentials(std::string_view request) {
  CodedInputStream in = StreamOver(request);
  Credentials found;
  while (const std::uint32_t tag = in.ReadTag()) {
    bool read = false;
    if (tag == Wire::MakeTag(v1::Request::kIdFieldNumber, Wire::WIRETYPE_VARINT)) {
      read = in.ReadVarint64(&found.id);
    } else if (tag ==
               Wire::MakeTag(v1::Request::kTokenFieldNumber, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      read = Wire::ReadString(&in, &found.token);
    } else {
      read = Wire::SkipField(&in, tag);
    }
    if (!read) return std::nullopt;
  }
  return found;
}

absl::StatusOr<Scanned> ScanRequest(std::string_view request) { return WireScanner().Run(request); }

absl::Status CheckEntries(std::string_view request) { return ScanRequest(request).status(); }

}  // namespace priorstream
