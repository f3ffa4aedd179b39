#ifndef PRIORSTREAM_LEARN_PRIORS_H_
#define PRIORSTREAM_LEARN_PRIORS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gibbs/prior.h"
#include "priorstream/v1/model.pb.h"

// Gaussian priors to and from their messages.
namespace priorstream::learn {

// Checks the user's prior, called `field` in errors, and puts it in the order of
// `names`, the model's coefficients. The noise is left at 1.
absl::StatusOr<gibbs::Prior> ReadPrior(const v1::Prior& given, const std::string& field,
                                       const std::vector<std::string>& names);

// Appends a matrix, row-major.
void AppendMatrix(const gibbs::Matrix& matrix, google::protobuf::RepeatedField<double>& out);

// The components' last `names.size()` coefficients, without the noise.
v1::Prior WritePrior(const std::vector<gibbs::Component>& components,
                     const std::vector<std::string>& names);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_PRIORS_H_
