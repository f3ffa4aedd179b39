#ifndef PRIORSTREAM_API_DEFAULTS_H_
#define PRIORSTREAM_API_DEFAULTS_H_

#include "priorstream/v1/model.pb.h"

// The options that came after release 0.1.0. To a learner, one that is unset is off. So a
// model is given them all when it is made, and keeps them whatever later defaults are.
namespace priorstream {

// These set those that are unset and that the model's kind can have.
void FillNewDefaults(v1::ModelOptions& options);
// For a model that was stored or recorded without them.
void FillFirstDefaults(v1::ModelOptions& options);
// For a request to make `existing` again.
void FillDefaultsFrom(const v1::ModelOptions& existing, v1::ModelOptions& options);

// Whether `UpdateModel` can change the option.
bool CanChange(const google::protobuf::FieldDescriptor& option);
// Without those.
v1::ModelOptions FixedOptions(v1::ModelOptions options);

// Whether time fades or expires anything.
bool UsesTime(const v1::ModelOptions& options);

// Whether the model has shared columns, or may come to have some.
bool CanShare(const v1::ModelOptions& options);

}  // namespace priorstream

#endif  // PRIORSTREAM_API_DEFAULTS_H_
