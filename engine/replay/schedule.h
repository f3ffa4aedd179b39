#ifndef PRIORSTREAM_REPLAY_SCHEDULE_H_
#define PRIORSTREAM_REPLAY_SCHEDULE_H_

#include <cstdint>
#include <memory>

#include "replay/ranking.h"
#include "replay/source.h"

// Other schedules than "predict a row, then learn it". Each rewrites the scored
// requests of `inner`, which must outlive it. `experts` is as in `RowCount`.
namespace priorstream::replay {

// Learns each task's first `shots` rows. The rest are scored and never learned.
std::unique_ptr<Source> WithShots(Source& inner, int experts, std::uint64_t shots);

// How long after its prediction a row's label arrives. At most one is set.
struct Delay {
  std::uint64_t rows = 0;
  std::int64_t microseconds = 0;
};

// Predicts each row as it comes, and learns it once that many more rows of any task
// have been predicted, or a row that much later has come. Rows are learned as they fall
// due, and all of them by the end.
std::unique_ptr<Source> WithDelay(Source& inner, int experts, Delay delay);

// Sends scored rows one at a time, each event after the `Recommend` that `board` asks about it.
// `board` must outlive it, and is to be given the replies.
std::unique_ptr<Source> WithRanking(Source& inner, RankBoard& board);

// Gives `request`, and then those of `inner`.
std::unique_ptr<Source> StartingWith(v1::Request request, const Origin& origin, Source& inner);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_SCHEDULE_H_
