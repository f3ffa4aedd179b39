#ifndef PRIORSTREAM_REPLAY_BASELINES_H_
#define PRIORSTREAM_REPLAY_BASELINES_H_

#include <array>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "priorstream/service.h"

namespace priorstream::replay {

// The two things that one would do without a learned prior.
enum class Baseline {
  // All rows as one task. Items keep their shared effects.
  kPooled,
  // Every task alone under one broad prior, without items, lists or declared shared columns.
  kIsolation,
};
inline constexpr int kBaselines = 2;
inline constexpr std::array<const char*, kBaselines> kBaselineNames = {"pooled", "isolation"};

v1::ModelOptions BaselineOptions(Baseline baseline, v1::ModelOptions options);

// Runs a baseline beside a model, on the same requests.
class BaselineRun {
 public:
  // `scratch` is a service that nobody else uses, and must outlive this.
  BaselineRun(Baseline baseline, std::string model, Service& scratch)
      : baseline_(baseline), model_(std::move(model)), scratch_(scratch) {}

  // Runs those of `requests` that are to the model and bear on the baseline. After
  // a failure it runs nothing more.
  void Follow(std::span<const v1::Request> requests);

  // To request `index` of the last batch, which is an `Observe` or a `Predict`.
  const v1::Predictions& predictions(std::size_t index) const;
  const absl::Status& status() const { return status_; }

 private:
  bool Translate(const v1::Request& from, v1::Request& to);
  void TranslateUpdate(const v1::UpdateModelRequest& from, v1::UpdateModelRequest& to) const;
  template <typename Verb>
  void TranslateTask(const Verb& from, Verb& to) const;
  // With the task's attributes.
  template <typename Verb>
  void TranslateRows(const Verb& from, Verb& to);

  const Baseline baseline_;
  const std::string model_;
  Service& scratch_;
  absl::Status status_;
  bool has_items_ = false;
  std::vector<v1::Request> requests_;
  std::vector<v1::Reply> replies_;
  std::vector<std::size_t> positions_;
  // The pooled task cannot keep them for each of the model's tasks.
  std::unordered_map<std::string, v1::NamedFeatures> attributes_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_BASELINES_H_
