#ifndef PRIORSTREAM_REPLAY_EVALUATION_ITEM_COLUMNS_H_
#define PRIORSTREAM_REPLAY_EVALUATION_ITEM_COLUMNS_H_

#include <string>
#include <vector>

#include "replay/evaluation/policy_log.h"

namespace priorstream::replay::evaluation {

// Blanks the features that the item determines, such as its price, and returns their names. Taken
// as the occasion's, they would tell the model which item the log showed.
std::vector<std::string> BlankItemColumns(PolicyLog& log);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_ITEM_COLUMNS_H_
