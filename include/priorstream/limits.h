#ifndef PRIORSTREAM_LIMITS_H_
#define PRIORSTREAM_LIMITS_H_

#include <cstddef>

// Input past one of these is refused before any work is done on it.
namespace priorstream::limits {

// Features of a model, categories included and the intercept not.
inline constexpr int kFeatures = 512;
inline constexpr int kExperts = 1024;
inline constexpr int kComponents = 16;
// Priors of a finite family.
inline constexpr int kPriors = 256;
// Rows in one `Rows` message.
inline constexpr int kRows = 1 << 20;
// `ModelOptions.trail_rows`.
inline constexpr int kTrailRows = 1 << 20;
// `Factors.count`.
inline constexpr int kFactors = 64;
// Items in one list of a request.
inline constexpr int kItems = 1 << 20;
// Items in the reply to `Recommend`, `SimilarItems` or `ListItems`.
inline constexpr int kListedItems = 10000;
// Features and categories of all of a model's items.
inline constexpr int kItemFeatures = 1 << 18;
// `SharedOptions.columns`. Further ones that join by name have one variance between them.
inline constexpr int kSharedColumns = 256;
// Values in all the lists of one `NamedFeatures`.
inline constexpr int kListValues = 4096;
// A value in `Rows.shared` or in a list, such as a URL.
inline constexpr std::size_t kSharedValueBytes = std::size_t{16} << 10;
// `SharedOptions.memory_bytes`.
inline constexpr std::size_t kLeastSharedBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMostSharedBytes = std::size_t{64} << 30;
// Quantile levels in one request.
inline constexpr int kQuantiles = 128;
// Numbers in one reply: the rows times what is asked of each.
inline constexpr std::size_t kReplyValues = std::size_t{6} << 20;
// What the `Parts` of one reply take in memory, with their features' names.
inline constexpr std::size_t kPartsBytes = std::size_t{32} << 20;
// The absolute value of a feature, label, offset or weight.
inline constexpr double kMagnitude = 1e30;
// Of a task id, an item id, and the name of a model, feature or producer.
inline constexpr std::size_t kNameBytes = 1024;
// One message on a socket or in a recording.
inline constexpr std::size_t kFrameBytes = std::size_t{64} << 20;

}  // namespace priorstream::limits

#endif  // PRIORSTREAM_LIMITS_H_
