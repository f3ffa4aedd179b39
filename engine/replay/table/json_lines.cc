#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/table/options.h"
#include "replay/table/records.h"
#include "replay/text.h"
#include "simdjson.h"

namespace priorstream::replay {
namespace {

namespace ondemand = simdjson::ondemand;

class JsonLines final : public Records {
 public:
  JsonLines(LineReader& lines, std::vector<std::string>& names,
            std::function<ArrayUse(const std::string&)> array_use)
      : lines_(lines), names_(names), array_use_(std::move(array_use)) {
    for (std::size_t i = 0; i < names.size(); ++i) columns_.emplace(names[i], i);
  }

  absl::StatusOr<bool> Next() override {
    do {
      ASSIGN_OR_RETURN(const bool more, lines_.Next());
      if (!more) return false;
    } while (Trim(lines_.line()).empty());
    line_ = lines_.number();
    cells_.assign(names_.size(), std::string_view());
    for (std::vector<std::string_view>& list : lists_) list.clear();
    next_column_ = 0;
    padded_.assign(Trim(lines_.line()));
    padded_.reserve(padded_.size() + simdjson::SIMDJSON_PADDING);
    try {
      ondemand::document document = parser_.iterate(padded_, padded_.capacity());
      key_.clear();
      RETURN_IF_ERROR(AddObject(document.get_object(), 0));
      if (document.current_location().error() == simdjson::SUCCESS) return NotAnObject();
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() != simdjson::UTF8_ERROR) return NotAnObject();
      return Fault("is not UTF-8; save the file as UTF-8");
    }
    return true;
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): bounded by kMostDepth.
  absl::Status AddObject(ondemand::object object, int depth) {
    for (auto field : object) {
      const std::string_view key = field.unescaped_key();
      RETURN_IF_ERROR(AddValue(key, field.value(), depth));
    }
    return absl::OkStatus();
  }

  absl::Status AddArray(ondemand::array array, int depth) {
    std::size_t index = 0;
    bool is_list = false;
    for (auto element : array) {
      ondemand::value value = element.value();
      if (index == 0 && IsList(value)) {
        is_list = true;
        RETURN_IF_ERROR(AddCell(kListCell));
      }
      RETURN_IF_ERROR(is_list ? AddToList(value) : AddValue(std::to_string(index), value, depth));
      ++index;
    }
    return absl::OkStatus();
  }

  absl::Status AddValue(std::string_view key, ondemand::value value, int depth) {
    constexpr int kMostDepth = 16;
    if (depth == kMostDepth) return Fault(absl::StrCat("is nested more than ", depth, " deep"));
    const std::size_t parent = key_.size();
    if (depth > 0) key_ += '.';
    key_ += key;
    ondemand::json_type type = ondemand::json_type::null;
    // Python writes NaN for a missing number.
    if (value.type().get(type) != simdjson::SUCCESS && Trim(value.raw_json_token()) != "NaN") {
      return Fault(absl::StrCat("has ", Show(Trim(value.raw_json_token())), " for ", Show(key_),
                                ", which is not JSON; a missing value is null"));
    }
    if (type == ondemand::json_type::object) {
      RETURN_IF_ERROR(AddObject(value.get_object(), depth + 1));
    } else if (type == ondemand::json_type::array) {
      RETURN_IF_ERROR(AddArray(value.get_array(), depth + 1));
    } else if (type == ondemand::json_type::string) {
      RETURN_IF_ERROR(AddCell(value.get_string()));
    } else {
      // A number keeps its own digits, in case it is an id.
      const std::string_view token = Trim(value.raw_json_token());
      RETURN_IF_ERROR(AddCell(token == "null" || token == "NaN" ? "" : token));
    }
    key_.resize(parent);
    return absl::OkStatus();
  }
  // NOLINTEND(misc-no-recursion)

  bool IsList(ondemand::value& first) {
    const auto [entry, added] = array_uses_.try_emplace(key_);
    if (added) entry->second = array_use_(key_);
    if (entry->second == ArrayUse::kListIfText && first.raw_json_token().starts_with('"')) {
      entry->second = ArrayUse::kList;
    }
    const bool is_list = entry->second == ArrayUse::kList;
    if (array_uses_.size() > kMostColumns) array_uses_.erase(entry);
    return is_list;
  }

  // Of the cell that was added last.
  absl::Status AddToList(ondemand::value value) {
    if (lists_.size() < next_column_) lists_.resize(next_column_);
    std::string_view text = Trim(value.raw_json_token());
    if (text.starts_with('[') || text.starts_with('{')) {
      return Fault(absl::StrCat("has an object or array inside the list ", Show(key_),
                                "; a list holds only text and numbers"));
    }
    if (text.starts_with('"')) {
      text = value.get_string();
    } else if (text == "null" || text == "NaN") {
      text = "";
    }
    lists_[next_column_ - 1].push_back(text);
    return absl::OkStatus();
  }

  absl::Status AddCell(std::string_view text) {
    // Keys usually come in the order of the first row.
    if (next_column_ >= names_.size() || names_[next_column_] != key_) {
      RETURN_IF_ERROR(FindColumn());
    }
    std::string_view& cell = cells_[next_column_++];
    if (!IsAbsent(cell)) return Fault("has the key " + Show(key_) + " twice");
    cell = text;
    return absl::OkStatus();
  }

  absl::Status FindColumn() {
    if (key_.size() > kMostKeyBytes) return Fault("has a key that is too long: " + Show(key_));
    std::string name;
    Compose(Trim(key_), name);
    const auto [entry, added] = columns_.try_emplace(name, names_.size());
    next_column_ = entry->second;
    if (!added) return absl::OkStatus();
    if (names_.size() == kMostColumns) {
      return Fault(absl::StrCat("takes the keys past the limit of ", kMostColumns,
                                "; put ids in the value of one key, and give that to --item"));
    }
    names_.push_back(name);
    cells_.emplace_back();
    return absl::OkStatus();
  }

  absl::Status NotAnObject() const {
    if (padded_.starts_with('[')) {
      return Fault(
          "is a JSON array; JSON Lines has one object on each line, as `jq -c '.[]'` writes");
    }
    return Fault(absl::StrCat("is not one whole JSON object: ", Show(padded_),
                              "; mend the row, or pass over rows at the top with --skip-rows"));
  }

  absl::Status Fault(const std::string& what) const {
    return absl::InvalidArgumentError(absl::StrCat("row ", line_, " ", what));
  }

  static constexpr std::size_t kMostKeyBytes = 4096;

  LineReader& lines_;
  std::vector<std::string>& names_;
  std::unordered_map<std::string, std::size_t> columns_;
  const std::function<ArrayUse(const std::string&)> array_use_;
  std::unordered_map<std::string, ArrayUse> array_uses_;
  ondemand::parser parser_;
  std::string padded_;
  std::string key_;
  std::size_t next_column_ = 0;
};

}  // namespace

std::unique_ptr<Records> ReadJsonLines(LineReader& lines, std::vector<std::string>& names,
                                       std::function<ArrayUse(const std::string&)> array_use) {
  return std::make_unique<JsonLines>(lines, names, std::move(array_use));
}

}  // namespace priorstream::replay
