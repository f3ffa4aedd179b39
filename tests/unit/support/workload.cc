#include "support/workload.h"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"

namespace priorstream::test {
namespace {

constexpr const char* kProducer = "workload";
// The workloads whose tasks grow long enough to have pages, and which take rows back.
constexpr const char* kTrail = "trail";
constexpr const char* kTastes = "tastes";
constexpr const char* kChoices = "choices";
constexpr const char* kColumns = "columns";
// Its options come and go.
constexpr const char* kChanging = "changing";

// These two have a catalogue that changes, and tasks that differ in what they like.
bool HasLists(const std::string& model) { return model == kTastes || model == kChoices; }
bool IsLong(const std::string& model) {
  return model == kTrail || model == kColumns || HasLists(model);
}
std::string ItemId(std::uint64_t item) { return "item-" + std::to_string(item); }

// Tasks so far, of which a request picks a recent one or, at times, any.
std::uint64_t TasksBy(std::uint64_t sequence) { return 4 + sequence / 2; }
std::string TaskId(std::uint64_t task) { return "task-" + std::to_string(task); }

// In [0, 1), and the same with every standard library.
double Uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

double Label(const v1::Loss& loss, double score, std::mt19937_64& random) {
  const double noisy = score + Uniform(random) - 0.5;
  if (loss.has_logistic() || loss.has_zero_one()) return noisy > 0.5 ? 1 : 0;
  return loss.has_poisson() ? static_cast<int>(std::max(0.0, 2 * noisy)) : noisy;
}

v1::UpdateModelRequest SomeUpdate(std::uint64_t bits) {
  const std::vector<std::pair<std::string, std::string>> options = {
      {"task_half_life", "{ microseconds: 300 }"},
      {"prior_half_life", bits % 3 == 0 ? "{ rows: 50 }" : "{ microseconds: 2000 }"},
      {"expire_after_microseconds", bits % 5 == 0 ? ": 150" : ": 400"},
      {"label_range", "{ low: 0 high: 1 }"}};
  std::string given;
  std::string cleared;
  for (const auto& [name, value] : options) {
    if ((bits >>= 8) % 3 == 0) {
      cleared.append(" clear: '").append(name).append("'");
    } else {
      given.append(" ").append(name).append(value);
    }
  }
  return ParseRequest("update_model { model: 'changing' options {" + given + "}" + cleared + "}")
      .update_model();
}

}  // namespace

v1::Request ParseRequest(const std::string& text) {
  v1::Request request;
  if (!google::protobuf::TextFormat::ParseFromString(text, &request)) std::abort();
  return request;
}

std::string Bytes(const google::protobuf::Message& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream sink(&bytes);
  google::protobuf::io::CodedOutputStream out(&sink);
  out.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&out);
  out.Trim();
  return bytes;
}

std::vector<v1::Reply> CallAll(Service& service, const std::vector<v1::Request>& requests) {
  std::vector<v1::Reply> replies(requests.size());
  service.CallMany(requests, replies);
  return replies;
}

Workload::Workload(std::string model, const std::string& options)
    : model_(std::move(model)),
      options_(
          ParseRequest("create_model { options {" + options + "} }").create_model().options()) {}

void Workload::FillRows(std::uint64_t sequence, std::uint64_t task, v1::Rows& rows) const {
  std::mt19937_64 random(~sequence);
  rows.set_count(1 + random() % (IsLong(model_) ? 16 : 4));
  for (std::uint32_t row = 0; row < rows.count(); ++row) {
    rows.add_weights(random() % 10 == 0 ? 0 : 1);
    // Out of order by up to ten requests.
    rows.add_times(static_cast<std::int64_t>(10 * sequence + random() % 100) - 500);
    for (int expert = 0; expert < options_.loss().experts().names_size(); ++expert) {
      rows.add_losses(Uniform(random) * (static_cast<int>(task % 2) == expert ? 0.3 : 1));
    }
    if (options_.loss().has_experts()) continue;
    if (HasLists(model_)) {
      const std::uint64_t item = random() % 40;
      const bool choice = options_.loss().has_choice();
      rows.add_items(ItemId(choice ? item / 2 * 2 + task % 2 : item));
      if (!choice) rows.add_labels(Label(options_.loss(), (item + task) % 2 == 0 ? 1 : 0, random));
      continue;
    }

    double score = task % 2 == 0 ? 0 : 1;
    for (int feature = 0; feature < options_.features_size(); ++feature) {
      rows.add_features(Uniform(random) - 0.5);
      score += *rows.features().rbegin();
    }
    rows.add_labels(Label(options_.loss(), score, random));
    if (options_.has_items()) rows.add_items(ItemId(random() % 20));
    if (model_ == kColumns) {
      // Within one expression, builds differ in which draw comes first.
      const std::uint64_t site = random();
      rows.add_shared(std::to_string(site % (1 + random() % 200)));
      v1::NamedFeatures& named = *rows.add_named();
      (*named.mutable_categories())["day"] = std::to_string(random() % (1 + sequence / 15));
      for (int tags = static_cast<int>(random() % 3); tags > 0; --tags) {
        (*named.mutable_lists())["tags"].add_values(std::to_string(random() % 9));
      }
    }
    if (model_ == "named") {
      (*rows.add_named()->mutable_categories())["day"] =
          std::to_string(random() % std::min<std::uint64_t>(1 + sequence / 15, 4));
    }
  }
}

v1::Request Workload::At(std::uint64_t sequence) const {
  std::mt19937_64 random(sequence);
  const std::uint64_t kind = random() % 40;
  const std::uint64_t tasks = TasksBy(sequence);
  std::uint64_t task = random() % 4 == 0 ? random() % tasks : tasks - 1 - random() % 4;
  if (model_ == kTrail || model_ == kColumns) task %= 5;
  if (HasLists(model_)) task %= 12;

  v1::Request request;
  request.set_id(sequence);
  request.set_producer(kProducer);
  request.set_sequence(sequence);
  request.set_bookmark(std::to_string(sequence));
  if (sequence == 1) {
    request.mutable_create_model()->set_model(model_);
    *request.mutable_create_model()->mutable_options() = options_;
  } else if (sequence % 500 == 15) {
    request.mutable_refit()->set_model(model_);
  } else if (kind == 0) {
    request.mutable_forget_task()->set_model(model_);
    request.mutable_forget_task()->set_task(TaskId(task));
  } else if (model_ == kChanging && (kind >= 38 || sequence == 9)) {
    *request.mutable_update_model() = SomeUpdate(random());
  } else if (HasLists(model_) && kind >= 38) {
    v1::UpdateItemsRequest::Update& update = *request.mutable_update_items()->add_items();
    request.mutable_update_items()->set_model(model_);
    const std::uint64_t item = random() % 50;
    update.set_item(ItemId(item));
    update.set_retired(random() % 3 == 0);
    (*update.mutable_features()->mutable_categories())["kind"] = std::to_string(item % 2);
    (*update.mutable_features()->mutable_numbers())["price"] = Uniform(random);
  } else if (IsLong(model_) && kind >= 4 && kind < 9) {
    // Those rows may be gone already, or may never have been learned.
    const v1::Request earlier =
        At(sequence - 1 - random() % std::min<std::uint64_t>(sequence - 1, 40));
    request.mutable_retract()->set_model(model_);
    request.mutable_retract()->set_task(earlier.observe().task());
    *request.mutable_retract()->mutable_rows() = earlier.observe().rows();
  } else {
    v1::ObserveRequest& observe = *request.mutable_observe();
    observe.set_model(model_);
    observe.set_task(kind == 1 ? "" : TaskId(task));
    observe.set_want_posterior(kind == 2);
    FillRows(sequence, task, *observe.mutable_rows());
    if (kind == 3) observe.mutable_rows()->set_weights(0, -1);
  }
  return request;
}

std::vector<v1::Request> Workload::Range(std::uint64_t after, std::uint64_t last) const {
  std::vector<v1::Request> requests;
  while (after < last) requests.push_back(At(++after));
  return requests;
}

std::uint64_t Workload::Position(Service& service) const {
  v1::StatsRequest request;
  request.set_model(model_);
  const auto stats = service.Stats(request);
  return stats.ok() ? stats->models(0).producers(0).sequence() : 0;
}

std::string Workload::Snapshot(Service& service) const {
  const std::string model = "model: '" + model_ + "' ";
  v1::Reply stats = service.Call(ParseRequest("stats {" + model + "}"));
  if (stats.code() != 0) return Bytes(stats);
  stats.mutable_stats()->mutable_models(0)->clear_tasks_in_memory();
  std::string snapshot = Bytes(stats.stats().models(0));

  const std::uint64_t position = Position(service);
  v1::Request rank = ParseRequest("rank {" + model + "policy: POLICY_THOMPSON seed: 7 }");
  rank.mutable_rank()->set_task(TaskId(TasksBy(position) - 2));
  FillRows(position, 0, *rank.mutable_rank()->mutable_candidates());
  rank.mutable_rank()->mutable_candidates()->clear_labels();
  snapshot += Bytes(service.Call(rank));
  const v1::Reply prior = service.Call(ParseRequest("get_prior {" + model + "}"));
  // Two engines that answer nothing must not pass for equal.
  if (!prior.has_get_prior()) throw std::runtime_error("GetPrior failed: " + prior.message());
  snapshot += Bytes(prior);

  if (HasLists(model_)) {
    for (const char* task : {"task-0", "task-1", "task-11", "nobody"}) {
      const v1::Reply list =
          service.Call(ParseRequest("recommend {" + model + "task: '" + task + "' }"));
      if (!list.has_recommend()) throw std::runtime_error("Recommend failed: " + list.message());
      snapshot += Bytes(list);
    }
    snapshot +=
        Bytes(service.Call(ParseRequest("list_items {" + model + "want_embeddings: true }")));
  }

  v1::Request get = ParseRequest("get_task {" + model + "}");
  for (std::uint64_t task = 0; task < TasksBy(position); ++task) {
    get.mutable_get_task()->set_task(TaskId(task));
    const v1::Reply reply = service.Call(get);
    if (!reply.has_get_task() && !absl::IsNotFound(StatusOf(reply))) {
      throw std::runtime_error("GetTask failed: " + reply.message());
    }
    snapshot += Bytes(reply);
  }
  return snapshot;
}

std::ostream& operator<<(std::ostream& out, const Workload& workload) {
  return out << workload.model();
}

const std::vector<Workload>& AllWorkloads() {
  const std::string x = "features: 'x' ";
  const std::string gaussian = x + "family { gaussian {} } ";
  const std::string sampled = gaussian + "particles: 64 ";
  const std::string experts = "loss { experts { names: ['a', 'b', 'c'] } } ";
  const auto prior = [](const std::string& mean) {
    return "{ components { weight: 1 mean: [" + mean +
           ", 1] covariance: [1, 0, 0, 1] } noise_variance: 0.1 } ";
  };
  static const std::vector<Workload> kAll = {
      {"automatic", "features: ['x', 'z']"},
      {"gaussian", gaussian},
      {"diagonal", x + "family { diagonal {} }"},
      {"mixture", x + "family { mixture {} } estimator: ESTIMATOR_DRAW seed: 3"},
      {"finite", x + "family { finite { priors " + prior("0") + "priors " + prior("1") + "} }"},
      {"isolation", x + "family { isolation {} }"},
      {"fixed", x + "family { fixed { prior " + prior("0") + "} }"},
      {"logistic", gaussian + "loss { logistic {} }"},
      {"poisson", gaussian + "loss { poisson {} }"},
      {"named", gaussian},
      {"items", gaussian + "items {}"},
      {"fading", gaussian + "task_half_life { microseconds: 300 } prior_half_life { rows: 200 }"},
      {"expiring", gaussian + "expire_after_microseconds: 250"},
      {"variational", gaussian + "variational: true"},
      {"zero_one", sampled + "loss { zero_one {} }"},
      {"clipped", sampled + "loss { clipped_squared {} }"},
      {"subsets", experts + "family { subsets {} }"},
      {"finite_experts", experts + "family { finite { priors { probabilities: [0.8, 0.1, 0.1] }"
                                   " priors { probabilities: [0.1, 0.8, 0.1] } } }"},
      {kTrail, gaussian + "items {} trail_rows: 64"},
      {kColumns, gaussian + "loss { logistic {} } trail_rows: 64 "
                            "shared { columns: 'site' own_values: 2 memory_bytes: 65536 }"},
      {kTastes, "items {} trail_rows: 32"},
      {kChoices, "loss { choice {} } trail_rows: 32"},
      {kChanging, gaussian + "items {}"},
  };
  return kAll;
}

const Workload& WorkloadNamed(const std::string& model) {
  for (const Workload& workload : AllWorkloads()) {
    if (workload.model() == model) return workload;
  }
  std::abort();
}

}  // namespace priorstream::test
