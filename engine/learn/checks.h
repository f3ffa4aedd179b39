#ifndef PRIORSTREAM_LEARN_CHECKS_H_
#define PRIORSTREAM_LEARN_CHECKS_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "api/row_block.h"
#include "priorstream/v1/service.pb.h"

// Checks of requests against a model's resolved options. Each error names the
// field, its value and the requirement.
namespace priorstream::learn {

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// `value` must lie in [low, high], which no NaN does.
absl::Status CheckRange(const std::string& field, double value, double low, double high);
// Not empty, and within limits::kNameBytes.
absl::Status CheckName(const std::string& field, const std::string& name);

absl::Status CheckNamed(const std::string& field, const v1::NamedFeatures& named);
// An id that came as a number would silently be a quantity.
absl::Status CheckSharedAsText(const v1::ModelOptions& options, const std::string& field,
                               const v1::NamedFeatures& named);
// The length of a list in a request, or of the one that it asks for.
absl::Status CheckLength(const char* field, std::uint64_t length, int limit);

// The parts of so many scores, each with so many features, whose names have these bytes in all.
absl::Status CheckPartsSize(std::size_t scores, std::size_t features, std::size_t name_bytes);

enum class Labels : std::uint8_t { kRequired, kOptional, kForbidden };

// The number of rows in a message that has passed `CheckRows`.
int RowCount(const v1::ModelOptions& options, const RowColumns& rows);

// Every column's length and values; `field` names the message. Rows whose labels
// are required are to be learned, and need times where the model uses them.
absl::Status CheckRows(const v1::ModelOptions& options, const RowColumns& rows, const char* field,
                       Labels labels);

// Whole requests, apart from the model's name and the task's id.
absl::Status CheckRequest(const v1::ModelOptions& options, const v1::ObserveRequest& request);
absl::Status CheckRequest(const v1::ModelOptions& options, const v1::PredictRequest& request);
absl::Status CheckRequest(const v1::ModelOptions& options, const v1::RankRequest& request);
absl::Status CheckRequest(const v1::ModelOptions& options, const v1::RetractRequest& request);
absl::Status CheckRequest(const v1::ModelOptions& options, const v1::RecommendRequest& request);
absl::Status CheckBlock(const v1::ModelOptions& options, const RowBlock& block);

// Whether the mode fits a model that has `candidates` now. The prior is not read.
absl::Status CheckPriorMode(const v1::ModelOptions& options, const v1::SetPriorRequest& request,
                            bool frozen, std::size_t candidates, bool can_start);
absl::Status RefuseFrozenRefit(bool frozen);

inline double WeightOf(const v1::Rows& rows, int i) {
  return rows.weights().empty() ? 1 : rows.weights(i);
}
inline double OffsetOf(const v1::Rows& rows, int i) {
  return rows.offsets().empty() ? 0 : rows.offsets(i);
}

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_CHECKS_H_
