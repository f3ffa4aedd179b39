#include "kafka/front.h"

#include <mutex>
#include <shared_mutex>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/totals.h"
#include "kafka/events.h"

namespace priorstream::kafka {
namespace {

constexpr char kNoVersion[] = "the group has not yet published a version of its prior";

bool HasExpired(const View& view) { return std::chrono::steady_clock::now() > view.expiry; }

// A task with no partition has no pages to read.
class CommittedPages final : public learn::Pages {
 public:
  CommittedPages(const Copies* copies, int partition) : copies_(copies), partition_(partition) {}

  absl::Status ReadPage(std::string_view task, std::uint64_t number,
                        learn::TaskRecord& page) const override {
    return copies_->GetNumbers(partition_, PageKey(task, number), page);
  }

 private:
  const Copies* copies_;
  int partition_;
};

}  // namespace

void Front::Show(View view) {
  const std::lock_guard lock(mutex_);
  std::swap(view_, view);
}

void Front::CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    replies[i].Clear();
    replies[i].set_id(requests[i].id());
    const std::shared_lock lock(mutex_);
    if (const absl::Status status = Answer(requests[i], replies[i]); !status.ok()) {
      SetError(status, replies[i]);
    }
  }
}

absl::Status Front::Answer(const v1::Request& request, v1::Reply& reply) const {
  RETURN_IF_ERROR(core::CheckEnvelope(request));
  RETURN_IF_ERROR(core::CheckContents(request));
  if (request.has_stats() && request.stats().model().empty()) {
    Describe(*reply.mutable_stats());
    return absl::OkStatus();
  }
  if (view_.published == nullptr) return absl::UnavailableError(kNoVersion);
  const stored::Charter& charter = view_.published->version.charter();
  if (IsChange(request) || request.has_backup()) {
    return absl::FailedPreconditionError(
        absl::StrCat("this server only reads the state of a Kafka group; write Observe, Retract, "
                     "ForgetTask and UpdateItems requests to topic ",
                     Quote(charter.topic())));
  }
  if (request.has_list_models()) {
    v1::ListModelsReply::Model& model = *reply.mutable_list_models()->add_models();
    model.set_name(charter.model());
    *model.mutable_options() = charter.options();
    return absl::OkStatus();
  }
  if (ModelOf(request) != charter.model()) {
    return absl::NotFoundError(absl::StrCat("model = ", Quote(ModelOf(request)),
                                            " does not exist; the group's is ",
                                            Quote(charter.model())));
  }
  if (request.has_predict()) return AnswerForTask(request, request.predict().task(), reply);
  if (request.has_rank()) return AnswerForTask(request, request.rank().task(), reply);
  if (request.has_get_task()) return AnswerForTask(request, request.get_task().task(), reply);
  if (request.has_recommend()) return AnswerForTask(request, request.recommend().task(), reply);
  const learn::Learner& learner = *view_.published->learner;
  if (request.has_list_items()) {
    return learner.ListItems(request.list_items(), *reply.mutable_list_items());
  }
  if (request.has_similar_items()) {
    return learner.SimilarItems(request.similar_items(), *reply.mutable_similar_items());
  }
  if (request.has_stats()) {
    Describe(*reply.mutable_stats());
  } else {
    learner.GetPrior(*reply.mutable_get_prior());
  }
  return absl::OkStatus();
}

absl::Status Front::AnswerForTask(const v1::Request& request, const std::string& id,
                                  v1::Reply& reply) const {
  const learn::Learner& learner = *view_.published->learner;
  ASSIGN_OR_RETURN(const int number, FindPartition(id, reply));
  learn::TaskRecord task;
  if (number >= 0) RETURN_IF_ERROR(copies_->GetNumbers(number, RecordKey(id), task));
  if (request.has_recommend()) {
    return learner.Recommend(request.recommend(), task, CommittedPages(copies_, number),
                             *reply.mutable_recommend());
  }
  if (request.has_predict())
    return learner.Predict(request.predict(), task, *reply.mutable_predict());
  if (request.has_rank()) return learner.Rank(request.rank(), task, *reply.mutable_rank());
  if (copies_ == nullptr) {
    return absl::FailedPreconditionError(
        "this server follows a group's prior and holds no tasks; ask one of the workers");
  }
  if (task.empty()) {
    return absl::NotFoundError(
        absl::StrCat("task = ", Quote(id), " is not in model ", Quote(ModelOf(request))));
  }
  learner.GetTask(id, task, *reply.mutable_get_task());
  return absl::OkStatus();
}

absl::StatusOr<int> Front::FindPartition(const std::string& id, v1::Reply& reply) const {
  if (copies_ == nullptr || id.empty()) return -1;
  const stored::Charter& charter = view_.published->version.charter();
  const int number =
      PartitionOf(id, charter.partitioner(), static_cast<int>(view_.partitions.size()));
  const View::Partition& partition = view_.partitions[number];
  if (partition.held && !HasExpired(view_)) return number;

  v1::Owner& owner = *reply.mutable_owner();
  owner.set_partition(number);
  owner.set_address(partition.address.value_or(""));
  owner.set_moving(!partition.address);
  return absl::FailedPreconditionError(absl::StrCat(
      "task = ", Quote(id), " is in ", Place{charter.topic(), number}.Name(),
      owner.moving()            ? ", which is on its way to a worker; try again"
      : owner.address().empty() ? ", whose worker has no address; start workers with --listen"
                                : ", which is with the worker at " + Quote(owner.address())));
}

void Front::Describe(v1::StatsReply& stats) const {
  stats.set_memory_bytes(copies_ == nullptr ? 0 : copies_->MemoryBytes() + view_.shared_bytes);
  stats.set_write_failure(view_.published == nullptr ? kNoVersion
                          : HasExpired(view_) ? "this worker is held up, most likely by a broker"
                                              : view_.trouble);
  stats.mutable_partitions()->Assign(view_.sources.begin(), view_.sources.end());
  if (view_.published == nullptr) return;
  v1::StatsReply::Model& model = *stats.add_models();
  model.set_name(view_.published->version.charter().model());
  model.set_prior_version(view_.published->learner->prior_version());
  view_.published->learner->GetStats(model);
  priorstream::stored::Totals all;
  for (const View::Partition& partition : view_.partitions) {
    if (!partition.held) continue;
    const priorstream::stored::Totals& totals = partition.position.totals();
    model.set_tasks(model.tasks() + partition.position.tasks());
    all.set_rows(all.rows() + totals.rows());
    all.set_weight(all.weight() + totals.weight());
    all.set_loss(all.loss() + totals.loss());
    all.set_log_density(all.log_density() + totals.log_density());
    all.set_wild_rows(all.wild_rows() + totals.wild_rows());
    all.set_retracted_rows(all.retracted_rows() + totals.retracted_rows());
    all.mutable_first_wild_rows()->MergeFrom(totals.first_wild_rows());
  }
  core::Describe(all, model);
  *model.mutable_sums() = view_.sums;
}

}  // namespace priorstream::kafka
