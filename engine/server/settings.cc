#include "server/settings.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::server {
namespace {

constexpr std::size_t kSettingsBytes = std::size_t{1} << 20;

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  std::string text(kSettingsBytes + 1, '\0');
  in.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!in.is_open() || in.bad()) return absl::ErrnoToStatus(errno, "cannot read " + Quote(path));
  text.resize(static_cast<std::size_t>(in.gcount()));
  if (text.size() > kSettingsBytes) {
    return absl::InvalidArgumentError(Quote(path) +
                                      " is above 1 MiB, so it is not a configuration");
  }
  return text;
}

std::optional<std::string> ScalarText(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return absl::StrCat(whole->get());
  if (const auto* real = node.as_floating_point()) return Number(real->get());
  return std::nullopt;
}

// Returns false for a value that no flag could have.
bool ReadValues(const toml::node& node, Setting& setting) {
  const auto add = [&setting](const toml::node& value) {
    const std::optional<std::string> text = ScalarText(value);
    if (text) setting.values.push_back(*text);
    return text.has_value();
  };
  if (const auto* boolean = node.as_boolean()) {
    setting.kind = Setting::Kind::kBoolean;
    setting.values = {boolean->get() ? "true" : "false"};
    return true;
  }
  const toml::array* list = node.as_array();
  if (list == nullptr) return add(node);
  setting.kind = Setting::Kind::kList;
  return std::all_of(list->begin(), list->end(), add);
}

}  // namespace

absl::StatusOr<std::vector<Setting>> ReadSettings(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quote(path), ", line ", error.source().begin.line,
                     " is not TOML in UTF-8, such as listen = \"127.0.0.1:7400\": ", error.what()));
  }
  std::vector<Setting> settings;
  for (const auto& [key, node] : table) {
    Setting& setting = settings.emplace_back();
    setting.key = key.str();
    setting.line = static_cast<int>(key.source().begin.line);
    if (!ReadValues(node, setting)) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quote(path), ", line ", setting.line, ": ", Quote(setting.key),
                       " is not a string, number, boolean or list of strings; write each setting "
                       "as key = value, with no [section]"));
    }
  }
  return settings;
}

absl::StatusOr<std::size_t> ParseSize(const std::string& name, const std::string& text) {
  static const std::map<std::string, double> kUnits = {
      {"", 1},       {"b", 1},        {"k", 0x1p10},   {"m", 0x1p20},   {"g", 0x1p30},
      {"t", 0x1p40}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40},
      {"kb", 1e3},   {"mb", 1e6},     {"gb", 1e9},     {"tb", 1e12}};
  const std::size_t split = std::min(text.find_first_not_of("0123456789. "), text.size());
  const auto unit = kUnits.find(absl::AsciiStrToLower(text.substr(split)));
  double count = 0;
  if (unit != kUnits.end() && absl::SimpleAtod(text.substr(0, split), &count)) {
    const double bytes = count * unit->second;
    // A bare 512 more likely means megabytes than bytes.
    const double least = unit->first.empty() ? 0x1p16 : 1;
    if (bytes == 0 || (bytes >= least && bytes <= 0x1p60)) return static_cast<std::size_t>(bytes);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(name, " ", Quote(text), " is not a size with a unit, such as 512MiB or 2GB"));
}

}  // namespace priorstream::server
