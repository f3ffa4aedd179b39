#ifndef PRIORSTREAM_REPLAY_RANKING_TEXT_H_
#define PRIORSTREAM_REPLAY_RANKING_TEXT_H_

#include <string>
#include <vector>

#include "replay/ranking.h"
#include "replay/summary.h"

// What the summary and the report both say of the lists. None of it is the user's text.
namespace priorstream::replay {

// The first row is the header.
std::vector<std::vector<std::string>> RankingTable(const Ranking& ranking);
// Sentences on repeats, unknown items, and how much of the catalogue was listed.
std::vector<std::string> RankingNotes(const Ranking& ranking);
// Whether the hit rate is above popularity's, judged by the 95% interval.
Verdict Judge(const Ranking& ranking);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_RANKING_TEXT_H_
