#ifndef PRIORSTREAM_SERVICE_H_
#define PRIORSTREAM_SERVICE_H_

#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream {

// The verbs of service.proto, which documents each of them. `Engine` runs them
// in this process and `Client` on a server, with identical results.
//
// A request is applied whole or not at all.
class Service {
 public:
  virtual ~Service() = default;

  // Runs the requests in order and overwrites `replies`, which must be as long.
  // Each succeeds or fails alone. The results are those of one `Call` each, but
  // a batch shares its round trip and its sync, and reuses the replies' memory.
  virtual void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) = 0;

  v1::Reply Call(const v1::Request& request);

  absl::StatusOr<v1::CreateModelReply> CreateModel(v1::CreateModelRequest request);
  absl::StatusOr<v1::UpdateModelReply> UpdateModel(v1::UpdateModelRequest request);
  absl::StatusOr<v1::ListModelsReply> ListModels(v1::ListModelsRequest request = {});
  absl::StatusOr<v1::DeleteModelReply> DeleteModel(v1::DeleteModelRequest request);
  absl::StatusOr<v1::ObserveReply> Observe(v1::ObserveRequest request);
  absl::StatusOr<v1::PredictReply> Predict(v1::PredictRequest request);
  absl::StatusOr<v1::RankReply> Rank(v1::RankRequest request);
  absl::StatusOr<v1::RecommendReply> Recommend(v1::RecommendRequest request);
  absl::StatusOr<v1::UpdateItemsReply> UpdateItems(v1::UpdateItemsRequest request);
  absl::StatusOr<v1::ListItemsReply> ListItems(v1::ListItemsRequest request = {});
  absl::StatusOr<v1::SimilarItemsReply> SimilarItems(v1::SimilarItemsRequest request);
  absl::StatusOr<v1::GetTaskReply> GetTask(v1::GetTaskRequest request);
  absl::StatusOr<v1::ForgetTaskReply> ForgetTask(v1::ForgetTaskRequest request);
  absl::StatusOr<v1::RetractReply> Retract(v1::RetractRequest request);
  absl::StatusOr<v1::GetPriorReply> GetPrior(v1::GetPriorRequest request = {});
  absl::StatusOr<v1::SetPriorReply> SetPrior(v1::SetPriorRequest request);
  absl::StatusOr<v1::RefitReply> Refit(v1::RefitRequest request = {});
  absl::StatusOr<v1::StatsReply> Stats(v1::StatsRequest request = {});
  absl::StatusOr<v1::BackupReply> Backup(v1::BackupRequest request);
};

// A reply's code and message.
absl::Status StatusOf(const v1::Reply& reply);

}  // namespace priorstream

#endif  // PRIORSTREAM_SERVICE_H_
