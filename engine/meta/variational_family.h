#ifndef PRIORSTREAM_META_VARIATIONAL_FAMILY_H_
#define PRIORSTREAM_META_VARIATIONAL_FAMILY_H_

#include <optional>

#include "meta/family.h"

namespace priorstream::meta {

// The paper's variational hyper-posteriors for Gaussian potentials, in
// standardised units: (12) if `components` is unset, (14) with that many, and
// (16) if it is 0. `noise` is the noise variance in the user's units, if known.
FamilyPtr MakeVariationalFamily(std::optional<int> components, std::optional<double> noise,
                                const gibbs::Units& units);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_VARIATIONAL_FAMILY_H_
