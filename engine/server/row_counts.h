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
  // The wild rows, and those of `StatsReply.Sums`.
  using Figures = std::array<double, 7>;

  void Add(const std::string& model, std::uint64_t rows) {
    const std::scoped_lock lock(mutex_);
    counts_[model].rows += rows;
  }

  std::uint64_t Of(const std::string& model) const {
    const std::scoped_lock lock(mutex_);
    const auto found = counts_.find(model);
    return found == counts_.end() ? 0 : found->second.rows;
  }

  // Figures that no reply tells of. This follows the highest that `Stats` has given for each model.
  Figures Follow(const std::string& model, Figures figures) {
    const std::scoped_lock lock(mutex_);
    Counts& counts = counts_[model];
    for (std::size_t k = 0; k < figures.size(); ++k) {
      counts.highest[k] = std::max(counts.highest[k], figures[k]);
      figures[k] = counts.of_deleted[k] + counts.highest[k];
    }
    return figures;
  }

  void Created(const std::string& model) {
    const std::scoped_lock lock(mutex_);
    std::erase(retired_, model);
  }

  void Deleted(const std::string& model) {
    const std::scoped_lock lock(mutex_);
    Counts& counts = counts_[model];
    for (std::size_t k = 0; k < counts.highest.size(); ++k) {
      counts.of_deleted[k] += std::exchange(counts.highest[k], 0);
    }
    retired_.push_back(model);
    if (retired_.size() <= kRetired) return;
    counts_.erase(retired_.front());
    retired_.pop_front();
  }

 private:
  struct Counts {
    std::uint64_t rows = 0;
    Figures highest{};
    Figures of_deleted{};
  };

  mutable std::mutex mutex_;
  std::map<std::string, Counts> counts_;
  // Oldest first.
  std::deque<std::string> retired_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_ROW_COUNTS_H_
