#include <thread>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/front.h"
#include "kafka/replica/ledger.h"
#include "kafka/worker.h"

namespace priorstream::kafka {
namespace {

class Follower final : public Participant {
 public:
  Follower(Cluster cluster, std::string group)
      : cluster_(std::move(cluster)), group_(std::move(group)) {}

  Service& service() override { return front_; }

  absl::Status Run(const std::stop_token& stop) override {
    constexpr auto kWait = std::chrono::milliseconds(100);
    const std::string topic = PriorsTopic(group_);
    absl::Status found;
    while (absl::IsNotFound(found = FindTopic(cluster_, topic, stop).status())) {
      WarnSparingly(Concern::kBroker,
                    absl::StrCat("waiting for a worker of the group to create ", Quote(topic)));
      std::this_thread::sleep_for(5 * kWait);
    }
    RETURN_IF_ERROR(found);
    ASSIGN_OR_RETURN(Reader reader, Reader::Make(cluster_, group_, false));
    RETURN_IF_ERROR(reader.Start({topic, 0}, 0));
    Priors priors;
    // Of a group on one partition.
    std::optional<replica::stored::Founding> replicas;
    std::string prior;
    while (!stop.stop_requested()) {
      ASSIGN_OR_RETURN(const std::optional<Message> message, reader.Next(kWait));
      if (message && !replicas && message->key() == replica::kFoundingKey) {
        ASSIGN_OR_RETURN(replicas, replica::ReadFounding(message->value()));
      }
      if (message && (!replicas || message->is_gap())) {
        RETURN_IF_ERROR(priors.Read(*message, reader));
      }
      if (replicas) {
        if (message && message->key() == replica::kPriorKey) prior = message->value();
        if (message && message->is_end() && !prior.empty()) {
          RETURN_IF_ERROR(Show(*replicas, std::exchange(prior, "")));
        }
        continue;
      }
      ASSIGN_OR_RETURN(const bool fresh, priors.Refresh());
      if (fresh) front_.Show({priors.published()});
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Show(const replica::stored::Founding& founding, const std::string& bytes) {
    replica::stored::Prior prior;
    if (!prior.ParseFromString(bytes)) {
      return absl::DataLossError("the priors topic has a prior that cannot be read");
    }
    if (!prior.refusal().empty()) return absl::FailedPreconditionError(prior.refusal());
    auto published = std::make_shared<Published>();
    stored::Charter& charter = *published->version.mutable_charter();
    charter.set_model(founding.model());
    charter.set_topic(founding.topic());
    *charter.mutable_options() = prior.options();
    ASSIGN_OR_RETURN(auto learner, learn::MakeLearner(prior.options()));
    RETURN_IF_ERROR(learner->Load(prior.learner()));
    published->learner = std::move(learner);
    front_.Show({std::move(published)});
    return absl::OkStatus();
  }

  const Cluster cluster_;
  const std::string group_;
  Front front_{nullptr};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Participant>> MakeFollower(const Cluster& cluster,
                                                          const std::string& group) {
  RETURN_IF_ERROR(CheckTopicName("--follow", group));
  return std::make_unique<Follower>(cluster, group);
}

}  // namespace priorstream::kafka
