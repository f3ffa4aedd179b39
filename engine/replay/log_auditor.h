#ifndef PRIORSTREAM_REPLAY_LOG_AUDITOR_H_
#define PRIORSTREAM_REPLAY_LOG_AUDITOR_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "priorstream/v1/model.pb.h"
#include "replay/source.h"
#include "replay/tally.h"

namespace priorstream::replay {

// What tables and recordings alike can get wrong without an error: rows out of time
// order, and labels that are all equal or outside the model's range. A place is an `Origin::place`.
class LogAuditor {
 public:
  // `log` describes the places, and must outlive it.
  explicit LogAuditor(const FileSource& log) : log_(log) {}

  // The rows that follow are a new model's.
  void Start(const v1::ModelOptions& model);
  void AddLabel(std::uint64_t place, double label) {
    if (label < low_ || label > high_) AddStrayLabel(place, label);
    label_changes_ += labels_++ > 0 && label != label_;
    label_ = label;
  }
  void AddTime(std::uint64_t place, std::string_view task, std::int64_t time) {
    if (time < latest_ || late_.rows() > 0) AddStep(place, task, time);
    if (timed_rows_++ > 0) rises_ += time > time_;
    time_ = time;
    if (time < latest_) return;
    latest_ = time;
    latest_place_ = place;
  }

  // At the end of the log.
  void Warn(const Listeners& listeners) const;

 private:
  void AddStrayLabel(std::uint64_t place, double label);
  // From the first late row on, so that a log in order pays little.
  void AddStep(std::uint64_t place, std::string_view task, std::int64_t time);
  // What the log seems to be sorted by, if not by time.
  const char* SeemingOrder() const;

  const FileSource& log_;

  double low_ = -std::numeric_limits<double>::infinity();
  double high_ = std::numeric_limits<double>::infinity();
  std::string range_;
  RowTally stray_labels_;
  bool has_items_ = false;
  std::uint64_t labels_ = 0;
  std::uint64_t label_changes_ = 0;
  double label_ = 0;

  std::uint64_t timed_rows_ = 0;
  std::int64_t latest_ = std::numeric_limits<std::int64_t>::min();
  std::uint64_t latest_place_ = 0;
  RowTally late_;
  std::uint64_t most_lateness_ = 0;
  // From each row to the next.
  std::string task_;
  std::int64_t time_ = 0;
  std::uint64_t task_changes_ = 0;
  std::uint64_t rises_ = 0;
  std::uint64_t rises_in_task_ = 0;
  std::uint64_t falls_between_tasks_ = 0;
  std::uint64_t falls_in_task_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_LOG_AUDITOR_H_
