#ifndef PRIORSTREAM_REPLAY_SOURCE_H_
#define PRIORSTREAM_REPLAY_SOURCE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "priorstream/v1/service.pb.h"
#include "replay/column_use.h"
#include "replay/selection.h"

namespace priorstream::replay {

// The most rows that a table puts in one request.
inline constexpr int kRowsInRequest = 1024;

// Where a request came from, and what its reply is for.
struct Origin {
  enum class Use {
    kNone,    // Its predictions, if any, are not looked at.
    kShown,   // They are written out, and not scored.
    kScored,  // They are written out and scored.
  };
  // Its first row's line in a table, or its number in a recording.
  std::uint64_t place = 0;
  Use use = Use::kNone;
  // A `Retract` of a row that this run may never have learned.
  bool may_miss = false;
  // Of a request that is sent in parts: its rows that follow this part.
  int rows_left = 0;
  // Of its first row, in a table that has these columns.
  double propensity = 1;
  double position = 1;
};

// How far a log has been read: in rows of a table, or requests of a recording.
struct Bookmark {
  std::uint64_t count = 0;
  // Of all that was read, to tell one log from another.
  std::uint64_t hash = 0;

  void Add(std::string_view bytes);
  bool operator==(const Bookmark&) const = default;
};

// A log as a stream of requests to one model, which the caller creates.
class Source {
 public:
  virtual ~Source() = default;

  // Overwrites `request`, reusing its memory. False at the end. Before an error,
  // it returns everything that came before the fault.
  virtual absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) = 0;
};

// A source that reads a file.
class FileSource : public Source {
 public:
  virtual const std::string& model() const = 0;
  virtual const v1::ModelOptions& options() const = 0;
  // Such as "row 7", for an `Origin::place`.
  virtual std::string Describe(std::uint64_t place) const = 0;

  // Empty for a recording.
  virtual TableUse table_use() const { return {}; }

  // From now on a table makes a request of each row. A recording's stay as they are.
  virtual void SplitRuns() {}

  // Passes over `count` rows or requests, or all if there are fewer, and from then
  // on keeps `bookmark` just behind the last request returned. Call it first.
  virtual absl::Status Resume(std::uint64_t count) = 0;
  virtual Bookmark bookmark() const = 0;

  // The rows so far that `ModelChoice::times` has not selected. A bookmark counts none of them.
  virtual std::uint64_t left_out() const = 0;
};

// What a source tells besides its requests. Either may be empty.
struct Listeners {
  std::function<void(const std::string& warning)> on_warning;
  // A row that is left out, after `rows_before` rows that are not.
  std::function<void(std::uint64_t rows_before, std::string_view task)> on_skipped_row;

  void Warn(const std::string& warning) const {
    if (on_warning) on_warning(warning);
  }
};

// The model that a log is read for, and the rows that it gets.
struct ModelChoice {
  using Adjust = std::function<absl::Status(v1::ModelOptions&)>;

  // Empty: "default" for a table, and the first model of a recording.
  std::string name;
  // Changes the options that the log brings. May be called more than once.
  Adjust adjust = [](v1::ModelOptions&) { return absl::OkStatus(); };
  // Of a model that exists: a table with these columns is read in this order.
  std::optional<std::vector<std::string>> known_features;
  // False for a group of workers, whose shared columns are those of its flags.
  bool may_share = true;
  // The models that exist, which a log may go on into.
  std::map<std::string, v1::ModelOptions> existing;
  // The model exists and has tasks, but not the one that a table without tasks goes into.
  bool has_only_other_tasks = false;
  TimeSelection times;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_SOURCE_H_
