#ifndef PRIORSTREAM_TESTS_UNIT_CHOICE_SHOP_H_
#define PRIORSTREAM_TESTS_UNIT_CHOICE_SHOP_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "support/engines.h"
#include "support/matchers.h"
#include "support/text.h"

namespace priorstream::test {

using Names = std::vector<std::string>;

inline std::string Name(const char* kind, std::size_t number) { return absl::StrCat(kind, number); }
inline std::size_t NumberIn(const std::string& name) { return std::stoul(name.substr(1)); }

inline v1::Rows RowsOf(const Names& items, double weight = 1) {
  v1::Rows rows;
  for (const std::string& item : items) {
    rows.add_items(item);
    if (weight != 1) rows.add_weights(weight);
  }
  return rows;
}

// 0 without it.
inline double PartOf(const v1::Parts& parts, const std::string& name) {
  const auto at = std::ranges::find(parts.features(), name) - parts.features().begin();
  return at == parts.features_size() ? 0 : parts.feature_parts(static_cast<int>(at));
}

// Distinct items of one of `genres`, which is the remainder of their numbers. Low numbers are the
// most popular.
inline Names OfGenre(std::mt19937& random, std::size_t genre, std::size_t count,
                     std::size_t genres = 4, double size = 30) {
  Names items;
  while (items.size() < count) {
    const double uniform = static_cast<double>(random()) / std::mt19937::max();
    const auto rank = static_cast<std::size_t>(size * uniform * uniform);
    const std::string item = Name("i", rank * genres + genre);
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  }
  return items;
}

// An engine with a model of choices. A call that fails throws.
class Shop {
 public:
  explicit Shop(const std::string& options = "", const EngineOptions& where = {})
      : engine_(MustOpen(where)) {
    Must(*engine_, "create_model { options { loss { choice {} } " + options + " } }");
  }

  Engine& operator*() { return *engine_; }
  Engine* operator->() { return engine_.get(); }

  v1::ObserveReply Choose(const std::string& task, const Names& items, double weight = 1) {
    v1::ObserveRequest request;
    request.set_task(task);
    *request.mutable_rows() = RowsOf(items, weight);
    return engine_->Observe(request).value();
  }
  // Each of the tasks u0, u1, ... keeps to the genre of its own number.
  void Fill(std::size_t tasks, double weight = 1) {
    std::mt19937 random(1);
    for (std::size_t t = 0; t < tasks; ++t) Choose(Name("u", t), OfGenre(random, t % 4, 8), weight);
  }

  v1::PredictReply Predict(const std::string& task, const Names& items) {
    v1::PredictRequest request;
    request.set_task(task);
    request.set_want_parts(true);
    *request.mutable_rows() = RowsOf(items);
    return engine_->Predict(request).value();
  }
  double Score(const std::string& task, const std::string& item) {
    return Predict(task, {item}).predictions().mean(0);
  }

  // These take their requests in text format.
  v1::RecommendReply Recommend(const std::string& request) {
    return engine_->Recommend(Parse<v1::RecommendRequest>(request)).value();
  }
  Names Top(const std::string& request) {
    const v1::RecommendReply reply = Recommend(request);
    return {reply.items().begin(), reply.items().end()};
  }
  Names Similar(const std::string& request) {
    const auto reply = engine_->SimilarItems(Parse<v1::SimilarItemsRequest>(request)).value();
    return {reply.items().begin(), reply.items().end()};
  }
  void Update(const std::string& request) { Must(*engine_, "update_items { " + request + " }"); }

  Names Catalogue() {
    Names all;
    const auto reply = engine_->ListItems(Parse<v1::ListItemsRequest>("limit: 10000")).value();
    for (const auto& item : reply.items()) all.push_back(item.item());
    return all;
  }
  v1::ListItemsReply::Item Item(const std::string& name) {
    v1::ListItemsRequest request;
    request.add_items(name);
    return engine_->ListItems(request).value().items(0);
  }
  // What its rows count for.
  double Count(const std::string& name) { return std::pow(Item(name).effect_sd(), -2) - 1; }

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_CHOICE_SHOP_H_
