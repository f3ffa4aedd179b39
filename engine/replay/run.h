#ifndef PRIORSTREAM_REPLAY_RUN_H_
#define PRIORSTREAM_REPLAY_RUN_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "replay/model_view.h"
#include "replay/predictions_file.h"
#include "replay/ranking.h"
#include "replay/schedule.h"
#include "replay/scores.h"
#include "replay/source.h"

namespace priorstream::replay {

// Pointers are optional, and borrowed for the run.
struct RunOptions {
  // Where the baselines run, if they are wanted.
  Service* scratch = nullptr;
  PredictionsFile* predictions = nullptr;
  // Also measure calibration, and the candidates' weights over time.
  bool detailed = false;
  std::optional<std::uint64_t> shots;
  Delay delay;
  // Also score the lists of `Recommend`. Unset: under choice loss only.
  std::optional<bool> rank;
  // Sends only what the service has not yet applied under this name.
  std::string producer;

  // Whether the service outlasts the run, and so syncs or is a round trip away.
  bool lasting = false;
  // Read and score on a second thread, while the service works.
  bool overlap = false;

  // Called now and then, on the thread that reads, with the rows done so far.
  std::function<void(std::uint64_t rows)> on_progress;
  Listeners listeners;
};

// The hyper-posterior after some rows.
struct CandidateWeights {
  std::uint64_t rows = 0;
  std::map<std::string, double> by_name;
};

struct Outcome {
  // Its wild rows are this run's alone.
  ModelView model;
  // Rows that this run sent.
  std::uint64_t rows = 0;
  // Rows of a table, or requests of a recording, that an earlier run had sent.
  std::uint64_t already_applied = 0;
  // Rows that their times left out.
  std::uint64_t left_out = 0;
  TableUse table;
  Scores scores;
  std::optional<Ranking> ranking;
  std::vector<CandidateWeights> weights;
};

// Creates the source's model if need be, and sends it the whole source. Results do
// not depend on `lasting` or `overlap`. Memory does not grow with the rows, except for ranking.
absl::StatusOr<Outcome> Run(FileSource& source, Service& service, const RunOptions& options);

// Reads the source to its end, for its errors and warnings.
absl::Status Drain(Source& source, const std::function<void()>& on_progress);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_RUN_H_
