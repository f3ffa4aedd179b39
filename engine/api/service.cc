#include "priorstream/service.h"

#include <utility>

namespace priorstream {
namespace {

// Puts `verb` in its envelope, and takes the result out of the reply's.
template <class Verb, class Result>
absl::StatusOr<Result> Send(Service& service, Verb verb, Verb* (v1::Request::*slot)(),
                            Result* (v1::Reply::*result)()) {
  v1::Request request;
  *(request.*slot)() = std::move(verb);
  v1::Reply reply = service.Call(request);
  if (reply.code() != 0) return StatusOf(reply);
  return std::move(*(reply.*result)());
}

}  // namespace

absl::Status StatusOf(const v1::Reply& reply) {
  return {static_cast<absl::StatusCode>(reply.code()), reply.message()};
}

v1::Reply Service::Call(const v1::Request& request) {
  v1::Reply reply;
  CallMany({&request, 1}, {&reply, 1});
  return reply;
}

absl::StatusOr<v1::CreateModelReply> Service::CreateModel(v1::CreateModelRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_create_model,
              &v1::Reply::mutable_create_model);
}

absl::StatusOr<v1::UpdateModelReply> Service::UpdateModel(v1::UpdateModelRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_update_model,
              &v1::Reply::mutable_update_model);
}

absl::StatusOr<v1::ListModelsReply> Service::ListModels(v1::ListModelsRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_list_models,
              &v1::Reply::mutable_list_models);
}

absl::StatusOr<v1::DeleteModelReply> Service::DeleteModel(v1::DeleteModelRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_delete_model,
              &v1::Reply::mutable_delete_model);
}

absl::StatusOr<v1::ObserveReply> Service::Observe(v1::ObserveRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_observe,
              &v1::Reply::mutable_observe);
}

absl::StatusOr<v1::PredictReply> Service::Predict(v1::PredictRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_predict,
              &v1::Reply::mutable_predict);
}

absl::StatusOr<v1::RankReply> Service::Rank(v1::RankRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_rank, &v1::Reply::mutable_rank);
}

absl::StatusOr<v1::RecommendReply> Service::Recommend(v1::RecommendRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_recommend,
              &v1::Reply::mutable_recommend);
}

absl::StatusOr<v1::UpdateItemsReply> Service::UpdateItems(v1::UpdateItemsRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_update_items,
              &v1::Reply::mutable_update_items);
}

absl::StatusOr<v1::ListItemsReply> Service::ListItems(v1::ListItemsRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_list_items,
              &v1::Reply::mutable_list_items);
}

absl::StatusOr<v1::SimilarItemsReply> Service::SimilarItems(v1::SimilarItemsRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_similar_items,
              &v1::Reply::mutable_similar_items);
}

absl::StatusOr<v1::GetTaskReply> Service::GetTask(v1::GetTaskRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_get_task,
              &v1::Reply::mutable_get_task);
}

absl::StatusOr<v1::ForgetTaskReply> Service::ForgetTask(v1::ForgetTaskRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_forget_task,
              &v1::Reply::mutable_forget_task);
}

absl::StatusOr<v1::RetractReply> Service::Retract(v1::RetractRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_retract,
              &v1::Reply::mutable_retract);
}

absl::StatusOr<v1::GetPriorReply> Service::GetPrior(v1::GetPriorRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_get_prior,
              &v1::Reply::mutable_get_prior);
}

absl::StatusOr<v1::SetPriorReply> Service::SetPrior(v1::SetPriorRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_set_prior,
              &v1::Reply::mutable_set_prior);
}

absl::StatusOr<v1::RefitReply> Service::Refit(v1::RefitRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_refit, &v1::Reply::mutable_refit);
}

absl::StatusOr<v1::StatsReply> Service::Stats(v1::StatsRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_stats, &v1::Reply::mutable_stats);
}

absl::StatusOr<v1::BackupReply> Service::Backup(v1::BackupRequest request) {
  return Send(*this, std::move(request), &v1::Request::mutable_backup, &v1::Reply::mutable_backup);
}

}  // namespace priorstream
