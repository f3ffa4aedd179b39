#ifndef PRIORSTREAM_CORE_OPTION_CHANGES_H_
#define PRIORSTREAM_CORE_OPTION_CHANGES_H_

#include <string>

#include "absl/status/statusor.h"
#include "priorstream/v1/service.pb.h"

// What a request may ask of the options that a model already has.
namespace priorstream::core {

// Fails unless a `CreateModel` with `given` means the model's options, now or at `first`.
absl::Status CheckSameOptions(const std::string& model, const v1::ModelOptions& given,
                              const v1::ModelOptions& now, const v1::ModelOptions& first);

// The resolved options after the request, or why they cannot change so.
absl::StatusOr<v1::ModelOptions> ChangedOptions(const v1::ModelOptions& now,
                                                const v1::UpdateModelRequest& request);

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_OPTION_CHANGES_H_
