#include "replay/log_auditor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// Rounded up, in the largest unit of which there are two.
std::string RoughSpan(std::uint64_t microseconds) {
  static constexpr std::array<std::pair<std::uint64_t, const char*>, 4> kUnits = {
      {{86'400'000'000, "day"},
       {3'600'000'000, "hour"},
       {60'000'000, "minute"},
       {1'000'000, "second"}}};
  const auto [unit, name] = *std::find_if(kUnits.begin(), kUnits.end() - 1, [&](auto& entry) {
    return microseconds >= 2 * entry.first;
  });
  return Counted((microseconds - 1) / unit + 1, name);
}

}  // namespace

void LogAuditor::Start(const v1::ModelOptions& model) {
  // For 0/1 labels the range is one of probabilities.
  const bool ranged =
      model.has_label_range() && !model.loss().has_logistic() && !model.loss().has_zero_one();
  low_ = ranged ? model.label_range().low() : -std::numeric_limits<double>::infinity();
  high_ = ranged ? model.label_range().high() : std::numeric_limits<double>::infinity();
  has_items_ = model.has_items();
  latest_ = std::numeric_limits<std::int64_t>::min();
}

void LogAuditor::AddStrayLabel(std::uint64_t place, double label) {
  stray_labels_.Add([&] {
    range_ = absl::StrCat(Number(low_), ":", Number(high_));
    return absl::StrCat(log_.Describe(place), ", with ", Number(label));
  });
}

void LogAuditor::AddStep(std::uint64_t place, std::string_view task, std::int64_t time) {
  if (task == task_) {
    rises_in_task_ += time > time_;
    falls_in_task_ += time < time_;
  } else if (late_.rows() > 0) {
    ++task_changes_;
    falls_between_tasks_ += time < time_;
  }
  task_ = task;
  if (time >= latest_) return;
  late_.Add([&] {
    if (place == latest_place_) return log_.Describe(place);
    return log_.Describe(place) + ", which is earlier than " + log_.Describe(latest_place_);
  });
  most_lateness_ = std::max(most_lateness_,
                            static_cast<std::uint64_t>(latest_) - static_cast<std::uint64_t>(time));
}

const char* LogAuditor::SeemingOrder() const {
  if (rises_ == 0) return ", and seems sorted newest first";
  // Tasks come in runs, and time starts again at a good share of them.
  const bool in_runs = task_changes_ > 0 && 2 * task_changes_ < timed_rows_;
  if (in_runs && rises_in_task_ == 0 && falls_in_task_ > task_changes_) {
    return ", and seems sorted by task, newest first";
  }
  const bool by_task = in_runs && 4 * falls_between_tasks_ >= task_changes_;
  return by_task && 4 * late_.rows() >= timed_rows_ ? ", and seems sorted by task" : "";
}

void LogAuditor::Warn(const Listeners& listeners) const {
  if (late_.rows() > 0) {
    listeners.Warn(absl::StrCat(
        "the log is out of time order ", late_.Where(), ", by up to ", RoughSpan(most_lateness_),
        SeemingOrder(),
        "; such rows are predicted with the future known, so the score is not what live use "
        "would give; sort the rows by time, oldest first"));
  }
  // Equal labels in a short log may be chance, and items make choices the likelier cause.
  if (labels_ >= (has_items_ ? 5 : 100) && label_changes_ == 0) {
    listeners.Warn(absl::StrCat("the label is ", Number(label_), " in all ",
                                Counted(labels_, "row"),
                                "; if each row is an item that its task chose, pass "
                                "--loss choice"));
  }
  if (stray_labels_.rows() > 0) {
    listeners.Warn(absl::StrCat("the label is outside --label-range ", range_, " ",
                                stray_labels_.Where(),
                                "; it is learned as it is, and no prediction can reach it; mend "
                                "the labels, or widen the range"));
  }
}

}  // namespace priorstream::replay
