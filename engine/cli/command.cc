#include "cli/command.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/messages.h"
#include "replay/nearest.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

// Each returns what the text should have been, or null if it is stored.
const char* Store(const std::string& /*text*/, bool* target) {
  *target = true;
  return nullptr;
}
const char* Store(const std::string& text, std::string* target) {
  *target = text;
  return nullptr;
}
const char* Store(const std::string& text, int* target) {
  return absl::SimpleAtoi(text, target) ? nullptr : "a whole number";
}
const char* Store(const std::string& text, std::uint64_t* target) {
  return absl::SimpleAtoi(text, target) ? nullptr : "a whole number, 0 or more";
}
const char* Store(const std::string& text, double* target) {
  return absl::SimpleAtod(text, target) && std::isfinite(*target) ? nullptr : "a finite number";
}
const char* Store(const std::string& text, std::optional<double>* target) {
  return Store(text, &target->emplace());
}
const char* Store(const std::string& text, std::vector<std::string>* target) {
  target->push_back(text);
  return nullptr;
}

}  // namespace

Flag& Flags::Add(std::string name, std::string value, Flag::Target target, std::string help) {
  return flags_.emplace_back(
      Flag{std::move(name), std::move(value), target, std::move(help), {}, group_});
}

void Flags::AddSwitch(std::string name, bool* target, std::string help) {
  Add(std::move(name), "", target, std::move(help));
}

bool Flags::Given(std::string_view name) const {
  return std::any_of(flags_.begin(), flags_.end(),
                     [&](const Flag& flag) { return flag.given && flag.name == name; });
}

absl::Status SetFlag(Flag& flag, const std::string& text) {
  const std::vector<std::string>& choices = flag.choices;
  if (!choices.empty() && std::find(choices.begin(), choices.end(), text) == choices.end()) {
    return absl::InvalidArgumentError(absl::StrCat(flag.name, " ", Quote(text), " is not one of ",
                                                   absl::StrJoin(choices, ", "),
                                                   replay::DidYouMean(text, choices)));
  }
  const char* wanted = std::visit([&](auto* target) { return Store(text, target); }, flag.target);
  if (wanted != nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(flag.name, " ", Quote(text), " is not ", wanted));
  }
  flag.given = true;
  return absl::OkStatus();
}

absl::Status RefuseEmptyValues(const Flags& flags) {
  for (const Flag& flag : flags.all()) {
    auto* const* text = std::get_if<std::string*>(&flag.target);
    if (flag.given && text != nullptr && (*text)->empty()) {
      return absl::InvalidArgumentError(flag.name + " is empty; give it a value or leave it out");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCount(const char* flag, std::uint64_t count, std::uint64_t most) {
  if (count >= 1 && count <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(flag, " is not between 1 and ", replay::Grouped(most)));
}

std::vector<CommandEntry>& Commands() {
  static std::vector<CommandEntry> commands;
  return commands;
}

}  // namespace priorstream::cli
