#ifndef PRIORSTREAM_LEARN_THEOREM_H_
#define PRIORSTREAM_LEARN_THEOREM_H_

#include <initializer_list>

#include "priorstream/v1/service.pb.h"

namespace priorstream::learn {

// 1 / ((1 + 8e) C), Theorem 5's temperature across tasks for a loss in [0, C].
double TheoremBeta(double loss_bound);

// Says in `reply` whether Theorem 5 covers a model with these resolved options.
// `own` are the learner's further obstacles, such as its approximations; null
// ones are skipped.
void ReportTheorem(const v1::ModelOptions& options, std::initializer_list<const char*> own,
                   v1::GetPriorReply& reply);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_THEOREM_H_
