// Request validation, across losses and families: valid requests with edits go
// to one engine, and only those that it accepts go to its twin.

#include <algorithm>
#include <cmath>
#include <random>

#include "api/messages.h"
#include "fuzz/editor.h"
#include "fuzz/fuzzer.h"
#include "google/protobuf/stubs/logging.h"
#include "support/engines.h"
#include "support/workload.h"

namespace priorstream::fuzz {
namespace {

constexpr int kMostRequests = 24;

// A valid request of any verb that takes more than a name. None is a `Backup`, so
// no input can make the fuzzer write a file.
v1::Request ValidRequest(const test::Workload& workload, Engine& engine, Editor& editor) {
  v1::Request request = workload.At(2 + editor.Choose(24));
  request.clear_producer();
  request.clear_sequence();
  request.clear_bookmark();
  if (!request.has_observe()) return request;
  const v1::ObserveRequest observe = request.observe();
  const auto address = [&](auto* verb) {
    verb->set_model(observe.model());
    verb->set_task(observe.task());
    return verb;
  };
  const std::string item = observe.rows().items().empty() ? "new" : observe.rows().items(0);
  switch (editor.Choose(12)) {
    case 0:
      *address(request.mutable_predict())->mutable_rows() = observe.rows();
      if (editor.Choose(2) == 1) *request.mutable_predict()->mutable_context() = observe.rows();
      request.mutable_predict()->set_want_parts(editor.Choose(2) == 1);
      break;
    case 1:
      *address(request.mutable_rank())->mutable_candidates() = observe.rows();
      request.mutable_rank()->mutable_candidates()->clear_labels();
      break;
    case 2:
      address(request.mutable_forget_task());
      break;
    case 3: {
      v1::GetPriorRequest get;
      get.set_model(observe.model());
      request.mutable_set_prior()->set_model(observe.model());
      *request.mutable_set_prior()->mutable_prior() = engine.GetPrior(get).value().prior();
      break;
    }
    case 4:
      *address(request.mutable_retract())->mutable_rows() = observe.rows();
      break;
    case 5:
      address(request.mutable_recommend())->set_want_parts(editor.Choose(2) == 1);
      if (editor.Choose(2) == 1) *request.mutable_recommend()->mutable_context() = observe.rows();
      break;
    case 6: {
      request.mutable_update_items()->set_model(observe.model());
      v1::UpdateItemsRequest::Update& update = *request.mutable_update_items()->add_items();
      update.set_item(editor.Choose(2) == 1 ? item : "new");
      update.set_retired(editor.Choose(2) == 1);
      (*update.mutable_features()->mutable_numbers())["price"] = editor.Choose(4);
      break;
    }
    case 7:
      if (editor.Choose(2) == 1) {
        request.mutable_list_items()->set_model(observe.model());
        request.mutable_list_items()->set_want_embeddings(true);
      } else {
        request.mutable_similar_items()->set_model(observe.model());
        request.mutable_similar_items()->set_item(item);
      }
      break;
    default:
      break;
  }
  return request;
}

void EditVerb(Editor& editor, v1::Request& request) {
  const auto* verb = v1::Request::descriptor()->FindFieldByNumber(request.verb_case());
  for (int edits = editor.Choose(4); edits > 0; --edits) {
    editor.Edit(*v1::Request::GetReflection()->MutableMessage(&request, verb));
  }
}

void RequireFinite(const v1::Predictions& predictions, const std::string& story) {
  for (const auto* values : {&predictions.mean(), &predictions.sd()}) {
    for (const double value : *values)
      Require(std::isfinite(value), "finite predictions:\n" + story);
  }
}

// Whether the request was accepted. `story` has the requests so far.
bool Send(const v1::Request& request, Engine& engine, Engine& twin, std::string& story) {
  const v1::Reply reply = engine.Call(request);
  story += (reply.code() == 0 ? "accepted " : "refused ") + request.ShortDebugString() + "\n";
  Require(v1::Reply().ParseFromString(reply.SerializeAsString()), "a readable reply:\n" + story);
  if (reply.code() != 0) {
    Require(!reply.message().empty() && !absl::IsInternal(StatusOf(reply)),
            "a clear refusal, not " + reply.message() + ":\n" + story);
    return false;
  }
  RequireFinite(reply.observe().predictions(), story);
  RequireFinite(reply.predict().predictions(), story);
  for (const auto* scores : {&reply.recommend().scores(), &reply.similar_items().scores()}) {
    Require(std::ranges::all_of(*scores, [](double score) { return std::isfinite(score); }) &&
                std::is_sorted(scores->rbegin(), scores->rend()),
            "finite scores, best first:\n" + story);
  }
  if (IsChange(request)) {
    Require(test::Bytes(twin.Call(request)) == test::Bytes(reply),
            "reads and refused requests change nothing:\n" + story);
  }
  return true;
}

}  // namespace

void TryInput(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  Editor editor(input);
  const test::Workload& workload = test::AllWorkloads()[editor.Choose(test::AllWorkloads().size())];
  const auto engine = test::MustOpen();
  const auto twin = test::MustOpen();
  std::string story;

  v1::Request create = workload.At(1);
  const int edits = editor.Choose(4);
  for (int i = 0; i < edits; ++i) editor.Edit(*create.mutable_create_model()->mutable_options());
  if (!Send(create, *engine, *twin, story)) {
    return Require(edits > 0, "good options are accepted:\n" + story);
  }
  for (int count = 0; count < kMostRequests && !editor.done(); ++count) {
    v1::Request request = ValidRequest(workload, *engine, editor);
    EditVerb(editor, request);
    Send(request, *engine, *twin, story);
  }
  Require(workload.Snapshot(*engine) == workload.Snapshot(*twin), "twins end alike:\n" + story);
}

std::vector<std::string> Seeds() {
  std::mt19937 random(1);
  std::vector<std::string> seeds;
  for (std::size_t workload = 0; workload < test::AllWorkloads().size(); ++workload) {
    for (const char option_edits : {0, 0, 1}) {
      std::string& seed =
          seeds.emplace_back(std::string{static_cast<char>(workload), option_edits});
      while (seed.size() < 120) seed.push_back(static_cast<char>(random()));
    }
  }
  return seeds;
}

}  // namespace priorstream::fuzz
