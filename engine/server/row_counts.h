#ifndef PRIORSTREAM_SERVER_ROW_COUNTS_H_
#define PRIORSTREAM_SERVER_ROW_COUNTS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace priorstream::server {

// Rows learned under each model's name, counted as they are acknowledged. The figure in
// `Stats` is no counter: it falls when a model is made anew, when changes are rolled back
// after a disk failure, and when a worker gives up partitions. Thread-safe.
class RowCounts {
 public:
  // So many deleted models keep their counts, for a successor to go on from.
  static constexpr std::size_t kRetired = 4096;
  // Those of `StatsReply.Sums`.
  using Sums = std::array<double, 6>;

  void Add(const std::string& model, std::uint64_t rows) {
    const std::scoped_lock lock(mutex_);
    counts_[model].rows += rows;
  }

  std::uint64_t Of(const std::string& model) const {
    const std::scoped_lock lock(mutex_);
    const auto found = counts_.find(model);
    return found == counts_.end() ? 0 : found->second.rows;
  }

  // The wild rows under this name. No reply tells of those, so this follows the highest
  // `figure` that `Stats` has given for each model.
  std::uint64_t FollowWild(const std::string& model, std::uint64_t figure) {
    const std::scoped_lock lock(mutex_);
    Counts& counts = counts_[model];
    counts.wild = std::max(counts.wild, figure);
    return counts.wild_of_deleted + counts.wild;
  }

  // Likewise, unless the sums have started again. Prometheus allows for that, but would take a
  // small fall for it too.
  Sums FollowSums(const std::string& model, const Sums& sums) {
    const std::scoped_lock lock(mutex_);
    Sums& highest = counts_[model].sums;
    const auto held = [](double now, double most) { return now >= most / 2; };
    if (!std::ranges::equal(sums, highest, held)) highest = {};
    for (std::size_t k = 0; k < sums.size(); ++k) highest[k] = std::max(highest[k], sums[k]);
    return highest;
  }

  void Created(const std::string& model) {
    const std::scoped_lock lock(mutex_);
    std::erase(retired_, model);
  }

  void Deleted(const std::string& model) {
    const std::scoped_lock lock(mutex_);
    Counts& counts = counts_[model];
    counts.wild_of_deleted += std::exchange(counts.wild, 0);
    counts.sums = {};
    retired_.push_back(model);
    if (retired_.size() <= kRetired) return;
    counts_.erase(retired_.front());
    retired_.pop_front();
  }

 private:
  struct Counts {
    std::uint64_t rows = 0;
    std::uint64_t wild = 0;
    std::uint64_t wild_of_deleted = 0;
    Sums sums{};
  };

  mutable std::mutex mutex_;
  std::map<std::string, Counts> counts_;
  // Oldest first.
  std::deque<std::string> retired_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_ROW_COUNTS_H_
