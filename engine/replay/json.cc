#include "replay/json.h"

#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"
#include "replay/nearest.h"
#include "replay/shared_text.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

using Json = nlohmann::ordered_json;

template <typename Values>
Json ListOf(const Values& values) {
  Json list = Json::array();
  for (const auto& value : values) list.push_back(value);
  return list;
}

Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::string Print(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json PriorJson(const v1::Prior& prior) {
  Json json;
  json["features"] = ListOf(prior.features());
  json["components"] = Json::array();
  for (const v1::Prior::Component& component : prior.components()) {
    Json& entry = json["components"].emplace_back();
    entry["weight"] = component.weight();
    entry["mean"] = ListOf(component.mean());
    entry["covariance"] = ListOf(component.covariance());
  }
  json["noise_variance"] = prior.noise_variance();
  if (!prior.probabilities().empty()) json["probabilities"] = ListOf(prior.probabilities());
  return json;
}

Json CandidateJson(const v1::Candidate& candidate) {
  Json json;
  json["name"] = candidate.name();
  json["weight"] = candidate.weight();
  json["log_evidence"] = candidate.log_evidence();
  json["prior"] = PriorJson(candidate.prior());
  if (!candidate.inclusion().empty()) json["inclusion"] = ListOf(candidate.inclusion());
  json["parameters"] =
      std::map<std::string, double>(candidate.parameters().begin(), candidate.parameters().end());
  return json;
}

Json OptionsJson(const v1::ModelOptions& options) {
  google::protobuf::util::JsonPrintOptions style;
  style.preserve_proto_field_names = true;
  std::string text;
  if (!google::protobuf::util::MessageToJsonString(options, &text, style).ok()) return {};
  return Json::parse(text);
}

Json SharedGroupJson(const v1::SharedGroup& group) {
  Json json;
  json["columns"] = ListOf(group.columns());
  json["with_item"] = group.with_item();
  json["gain"] = group.gain();
  json["variance"] = group.variance();
  json["values"] = group.values();
  json["dormant"] = group.dormant();
  return json;
}

Json SharedMemoryJson(const v1::StatsReply::Shared& memory) {
  Json json;
  json["values"] = memory.values();
  json["bytes"] = memory.bytes();
  json["budget_bytes"] = memory.budget_bytes();
  json["evicted_values"] = memory.evicted_values();
  return json;
}

Json ModelJson(const ModelView& model) {
  Json json;
  json["model"] = model.stats.name();
  json["rows"] = model.stats.rows();
  json["tasks"] = model.stats.tasks();
  json["progressive_loss"] = model.stats.progressive_loss();
  json["progressive_log_density"] = model.stats.progressive_log_density();
  json["retracted_rows"] = model.stats.retracted_rows();
  json["wild_rows"] = model.stats.wild_rows();
  json["first_wild_rows"] = Json::array();
  for (const v1::StatsReply::WildRow& row : model.stats.first_wild_rows()) {
    Json& entry = json["first_wild_rows"].emplace_back();
    entry["task"] = row.task();
    entry["history"] = row.history();
    entry["field"] = row.field();
    entry["value"] = row.value();
  }
  json["prior"] = PriorJson(model.prior.prior());
  json["prior_version"] = model.prior.prior_version();
  json["frozen"] = model.prior.frozen();
  json["candidates"] = Json::array();
  for (const auto& candidate : model.prior.candidates())
    json["candidates"].push_back(CandidateJson(candidate));
  json["shared"] = Json::array();
  for (const auto& group : model.prior.shared()) json["shared"].push_back(SharedGroupJson(group));
  json["shared_memory"] =
      model.stats.has_shared() ? SharedMemoryJson(model.stats.shared()) : Json();
  json["theorem_applies"] = model.prior.theorem_applies();
  json["theorem_obstacles"] = ListOf(model.prior.theorem_obstacles());
  json["producers"] = Json::object();
  for (const auto& producer : model.stats.producers())
    json["producers"][producer.name()] = producer.sequence();
  json["options"] = OptionsJson(model.options);
  return json;
}

Json IntervalJson(const std::optional<Interval>& interval) {
  return interval ? ListOf(std::array{interval->low, interval->high}) : Json();
}

Json ListScoreJson(const ListScore& score, std::uint64_t events) {
  Json json;
  json["hit_rate"] = events > 0 ? Json(score.hit_rate) : Json();
  json["ndcg"] = events > 0 ? Json(score.ndcg) : Json();
  return json;
}

Json RankScoreJson(const RankScore& score) {
  Json json;
  json["events"] = score.events;
  json.update(ListScoreJson(score.model, score.events));
  json["popularity"] = ListScoreJson(score.popularity, score.events);
  return json;
}

Json RankingJson(const Ranking& ranking) {
  Json json;
  json["k"] = kListLength;
  json["gain_interval"] = IntervalJson(ranking.interval);
  json["unknown_item_events"] = ranking.unknown;
  json["repeats"] = RankScoreJson(ranking.repeats);
  json["items"] = ranking.items;
  json["recommended_items"] = ranking.listed_by_model;
  json["popularity_items"] = ranking.listed_by_popularity;
  return json;
}

// `row` is as in `Scores::at`.
Json ScoreJson(const Outcome& outcome, int row) {
  const Score& score = outcome.scores.at(row);
  Json json;
  json["rows"] = score.rows;
  json["loss"] = score.rows > 0 ? Json(score.loss) : Json();
  json["log_density"] = OrNull(score.log_density);
  json["coverage"] = OrNull(score.coverage);
  if (outcome.ranking) json.update(RankScoreJson(outcome.ranking->at(row)));
  for (int b = 0; b < kBaselines; ++b) {
    const std::optional<Comparison>& comparison = score.against[b];
    if (!comparison) continue;
    Json& entry = json[kBaselineNames[b]];
    entry["loss"] = comparison->loss;
    entry["difference"] = comparison->difference;
    entry["interval"] = IntervalJson(comparison->interval);
  }
  return json;
}

Json TaskCalibrationJson(const TaskCalibration& by_task) {
  Json json;
  if (by_task.tasks == 0) return json;
  json["tasks"] = by_task.tasks;
  json["sampled"] = by_task.sampled;
  json["calibrated"] = by_task.calibrated;
  json["too_narrow"] = by_task.too_narrow;
  json["too_wide"] = by_task.too_wide;
  json["expected"] = by_task.expected;
  json["worst"] = Json::array();
  for (const TaskCalibration::Task& task : by_task.worst) {
    Json& entry = json["worst"].emplace_back();
    entry["task"] = task.name;
    entry["rows"] = task.rows;
    entry["coverage"] = task.coverage;
  }
  return json;
}

absl::Status CheckKeys(const Json& object, const std::vector<std::string>& keys) {
  if (!object.is_object())
    return absl::InvalidArgumentError("expected an object with " + ShowAll(keys));
  for (const auto& item : object.items()) {
    if (std::find(keys.begin(), keys.end(), item.key()) != keys.end()) continue;
    return absl::InvalidArgumentError(absl::StrCat("the key ", Show(item.key()), " is not one of ",
                                                   ShowAll(keys), DidYouMean(item.key(), keys)));
  }
  return absl::OkStatus();
}

absl::Status WrongType(const char* key, const char* wanted, const Json& found) {
  const std::string shown = found.is_string() ? "the text " + Show(found.get<std::string>())
                                              : std::string("a JSON ") + found.type_name();
  return absl::InvalidArgumentError(
      absl::StrCat(Show(key), " must be ", wanted, ", and has ", shown));
}

absl::StatusOr<double> ReadJsonNumber(const Json& object, const char* key, double otherwise) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return otherwise;
  if (!found->is_number()) return WrongType(key, "a number", *found);
  return found->get<double>();
}

// The elements of the list under `key`, if there is one.
absl::StatusOr<const Json*> ReadJsonList(const Json& object, const char* key) {
  static const Json kEmpty = Json::array();
  const auto found = object.find(key);
  if (found == object.end()) return &kEmpty;
  if (!found->is_array()) return WrongType(key, "a list", *found);
  return &*found;
}

// A matrix may come as a list of its rows.
absl::Status ReadJsonNumbers(const Json& object, const char* key,
                             google::protobuf::RepeatedField<double>& numbers) {
  ASSIGN_OR_RETURN(const Json* list, ReadJsonList(object, key));
  for (const Json& row : *list) {
    if (row.is_null() || row.is_object()) return WrongType(key, "a list of numbers", row);
    if (row.size() != list->front().size()) {
      return absl::InvalidArgumentError(
          absl::StrCat(Show(key), " has rows of ", list->front().size(), " and of ", row.size(),
                       " numbers; give rows of one length, or one flat list"));
    }
    for (const Json& number : row) {  // A number iterates as itself.
      if (!number.is_number()) return WrongType(key, "a list of numbers", number);
      numbers.Add(number.get<double>());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Prior> ReadPrior(const Json& json) {
  RETURN_IF_ERROR(CheckKeys(json, {"features", "components", "noise_variance", "probabilities"}));
  v1::Prior prior;
  ASSIGN_OR_RETURN(const Json* features, ReadJsonList(json, "features"));
  for (const Json& feature : *features) {
    if (!feature.is_string()) return WrongType("features", "a list of names", feature);
    prior.add_features(feature.get<std::string>());
  }
  ASSIGN_OR_RETURN(const Json* components, ReadJsonList(json, "components"));
  for (const Json& entry : *components) {
    RETURN_IF_ERROR(CheckKeys(entry, {"weight", "mean", "covariance"}));
    v1::Prior::Component& component = *prior.add_components();
    ASSIGN_OR_RETURN(const double weight,
                     ReadJsonNumber(entry, "weight", 1 / static_cast<double>(components->size())));
    component.set_weight(weight);
    RETURN_IF_ERROR(ReadJsonNumbers(entry, "mean", *component.mutable_mean()));
    RETURN_IF_ERROR(ReadJsonNumbers(entry, "covariance", *component.mutable_covariance()));
  }
  ASSIGN_OR_RETURN(const double noise, ReadJsonNumber(json, "noise_variance", 0));
  prior.set_noise_variance(noise);
  RETURN_IF_ERROR(ReadJsonNumbers(json, "probabilities", *prior.mutable_probabilities()));
  return prior;
}

// A first pass over a document, for what building it would hide or be slow on: a key
// that comes twice, deep nesting and huge objects.
class ShapeChecker final : public Json::json_sax_t {
 public:
  const std::string& fault() const { return fault_; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return Enter(); }
  bool start_array(std::size_t /*size*/) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(string_t& name) override {
    constexpr std::size_t kMostKeys = 16384;
    if (!keys_.back().insert(name).second) return Fail("the key " + Show(name) + " comes twice");
    return keys_.back().size() <= kMostKeys ||
           Fail("an object has more than the limit of " + Counted(kMostKeys, "key"));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();  // Begins with an id in brackets.
    return Fail("not JSON: " + Printable(what.substr(what.find(']') + 2, 200)));
  }

 private:
  bool Enter() {
    constexpr std::size_t kMostLevels = 32;
    keys_.emplace_back();
    return keys_.size() <= kMostLevels ||
           Fail(absl::StrCat("the JSON is nested more than ", kMostLevels, " deep"));
  }
  bool Leave() {
    keys_.pop_back();
    return true;
  }
  bool Fail(std::string fault) {
    fault_ = std::move(fault);
    return false;
  }

  // Of each object or list that is open.
  std::vector<std::set<std::string>> keys_;
  std::string fault_;
};

absl::StatusOr<Json> ReadJsonDocument(std::istream& in) {
  constexpr std::size_t kMostBytes = std::size_t{512} << 20;
  std::string text;
  for (std::array<char, 4096> chunk{}; in.good();) {
    in.read(chunk.data(), chunk.size());
    text.append(chunk.data(), in.gcount());
    if (text.size() <= kMostBytes) continue;
    return absl::InvalidArgumentError(absl::StrCat("it is longer than the limit of ",
                                                   kMostBytes >> 20, " MiB; is this a prior?"));
  }
  if (in.bad()) return absl::UnavailableError("the file cannot be read");
  ShapeChecker checker;
  if (!Json::sax_parse(text, &checker, Json::input_format_t::json, true,
                       /*ignore_comments=*/true)) {
    return absl::InvalidArgumentError(checker.fault());
  }
  return Json::parse(text, nullptr, true, /*ignore_comments=*/true);
}

}  // namespace

absl::StatusOr<std::vector<v1::Prior>> ReadPriors(std::istream& in) {
  ASSIGN_OR_RETURN(const Json json, ReadJsonDocument(in));
  const Json& content = json.is_object() && json.contains("prior") ? json["prior"] : json;
  std::vector<v1::Prior> priors;
  if (!content.is_array()) {
    ASSIGN_OR_RETURN(priors.emplace_back(), ReadPrior(content));
    return priors;
  }
  for (const Json& entry : content) {
    ASSIGN_OR_RETURN(priors.emplace_back(), ReadPrior(entry));
  }
  if (priors.empty()) return absl::InvalidArgumentError("the list has no priors");
  return priors;
}

std::string ToJson(const v1::Prior& prior) { return Print(PriorJson(prior)); }

std::string ToJson(const ModelView& model) { return Print(ModelJson(model)); }

std::string ToJson(const Outcome& outcome) {
  Json json = ModelJson(outcome.model);
  json["replayed_rows"] = outcome.rows;
  json["already_applied"] = outcome.already_applied;
  json["left_out_rows"] = outcome.left_out;
  json["one_task"] = outcome.table.one_task;
  json["columns"] = Json::array();
  for (const ColumnUse& column : outcome.table.columns) {
    if (column.kind == ColumnUse::Kind::kNumber && !column.looks_like_id) continue;
    Json& entry = json["columns"].emplace_back();
    entry["name"] = column.name;
    entry["use"] = KindName(column.kind);
    entry["looks_like_id"] = column.looks_like_id;
  }
  json["score"] = ScoreJson(outcome, kHistories);
  if (outcome.ranking) json["ranking"] = RankingJson(*outcome.ranking);
  json["calibration_by_task"] = TaskCalibrationJson(outcome.scores.by_task);
  for (int h = 0; h < kHistories; ++h) {
    json["by_history"][kHistoryNames[h]] = ScoreJson(outcome, h);
  }
  return Print(json);
}

std::string ToJson(const Retraction& result) {
  Json json;
  json["model"] = result.model;
  json["retracted_rows"] = result.retracted;
  json["refused_rows"] = result.refused;
  json["left_out_rows"] = result.left_out;
  json["resumed"] = result.resumed;
  Json& tasks = json["tasks"] = Json::array();
  for (const auto& [name, task] : result.tasks) {
    Json& entry = tasks.emplace_back();
    entry["task"] = name;
    entry["retracted_rows"] = task.retracted;
    entry["refused_rows"] = task.refused;
    if (task.refused > 0) entry["reason"] = task.reason;
  }
  return Print(json);
}

std::string ToJson(const BanditResult& result) {
  Json json;
  json["users"] = result.users;
  json["rounds"] = result.rounds;
  for (const BanditPolicy& policy : result.policies) {
    Json& entry = json["policies"][policy.name];
    entry["regret"] = policy.regret;
    entry["interval"] = IntervalJson(policy.interval);
    entry["regret_by_round"] = ListOf(policy.regret_by_round);
  }
  return Print(json);
}

}  // namespace priorstream::replay
