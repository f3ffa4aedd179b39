#ifndef PRIORSTREAM_CORE_TIME_GUARD_H_
#define PRIORSTREAM_CORE_TIME_GUARD_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "core/row_times.h"
#include "core/stored.pb.h"

namespace priorstream::core {

// Refuses rows whose times lie too far outside those that a model has learned.
class TimeGuard {
 public:
  explicit TimeGuard(const stored::Model& stored);

  // The longest jump that a model allows, or 0 if it has no guard.
  static std::uint64_t JumpOf(const v1::ModelOptions& options);
  // For a guard that is about to be turned on, given the times of two tasks' latest rows.
  static absl::Status CheckTasks(const v1::ModelOptions& options, const stored::Model::Times& times,
                                 std::string_view oldest, std::string_view newest);
  void Change(const stored::Update& update);

  bool on() const { return jump_ > 0; }
  // Whether rows that pass now will pass whatever is added first.
  bool settled() const { return !on() || span_.has_value(); }

  absl::Status Check(const RowTimes& rows) const;
  // They have been learned.
  void Add(const RowTimes& rows);
  void Export(stored::Model& stored) const;

 private:
  struct Span {
    std::int64_t oldest;
    std::int64_t newest;
  };
  static void Widen(std::int64_t time, std::optional<Span>& span);

  std::uint64_t jump_;
  std::optional<Span> span_;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_TIME_GUARD_H_
