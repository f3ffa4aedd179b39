#include "learn/choice/rivals.h"

#include <algorithm>
#include <cmath>

namespace priorstream::learn::choice {
namespace {

// Visits `count` of `size` places, evenly spaced from a random offset in (0, 1). Each place has
// the chance count / size, and there is less noise than in separate draws.
template <class Visit>
void Spread(std::size_t count, std::size_t size, double offset, Visit visit) {
  const auto start = static_cast<std::size_t>(offset * static_cast<double>(size));
  for (std::size_t k = 0; k < count; ++k) visit((k * size + start) / count);
}

double LinkMass(const Four& sums) { return sums[1] + sums[2]; }

}  // namespace

void Rivals::Draw(const Outlook& outlook, Plan plan, Purpose purpose) {
  const Learned& learned = outlook.learned();
  const History& history = outlook.history();
  const std::size_t size = learned.table.size();
  const std::span<const std::uint32_t> urn = learned.urn.items();
  const std::size_t slots = history.Count(History::kSlots);
  const bool whole = size <= plan.urn + plan.catalogue + plan.had + plan.window + plan.links;
  plan_ = whole ? Plan{0, size, 0, 0, 0}
                : Plan{std::min(plan.urn, urn.size()), plan.catalogue, std::min(plan.had, slots),
                       std::min(plan.window, outlook.window().size()), plan.links};
  const std::uint64_t key = learned.Key(purpose);
  const auto offset = [&](std::uint64_t source) { return gibbs::KeyedUniform({key, source}); };
  drawn_.clear();
  Spread(plan_.urn, urn.size(), offset(0), [&](std::size_t k) { drawn_.push_back(urn[k]); });
  popular_ = whole ? size : drawn_.size();
  Spread(plan_.catalogue, size, offset(1), [&](std::size_t k) { drawn_.push_back(k); });
  Spread(plan_.had, slots, offset(2), [&](std::size_t slot) {
    if (history.ItemIn(slot) >= 0) drawn_.push_back(history.ItemIn(slot));
  });
  Spread(plan_.window, outlook.window().size(), offset(3),
         [&](std::size_t row) { drawn_.push_back(outlook.window()[row].item); });
  if (plan_.links > 0) DrawLinked(plan_.links, offset(4));
}

void Rivals::DrawLinked(std::size_t count, double offset) {
  links_total_ = 0;
  for (const std::uint32_t item : links_->items()) links_total_ += LinkMass(links_->Sums(item));
  if (links_total_ == 0) {
    plan_.links = 0;
    return;
  }
  const double scale = static_cast<double>(count) / links_total_;
  for (const std::uint32_t item : links_->items()) {
    offset += scale * LinkMass(links_->Sums(item));
    for (; offset >= 1; --offset) drawn_.push_back(item);
  }
}

double Rivals::Expected(const Outlook& outlook, std::uint32_t item) const {
  const Learned& learned = outlook.learned();
  const auto share = [](std::size_t draws, std::size_t places, std::size_t size) {
    return draws == 0 ? 0 : static_cast<double>(draws * places) / static_cast<double>(size);
  };
  double expected = share(plan_.catalogue, 1, learned.table.size()) +
                    share(plan_.urn, learned.urn.Copies(item), learned.urn.items().size());
  if (outlook.history().Times(item) > 0) {
    const auto window = outlook.window();
    expected += share(plan_.had, 1, outlook.history().Count(History::kSlots)) +
                share(plan_.window, std::ranges::count(window, item, &Choice::item), window.size());
  }
  if (plan_.links > 0) {
    expected += static_cast<double>(plan_.links) * LinkMass(links_->Sums(item)) / links_total_;
  }
  return expected;
}

void Rivals::Weigh(const Outlook& outlook, std::uint32_t first) {
  terms_.items.assign(first == kUnknownItem ? 0 : 1, first);
  terms_.stands_for.assign(terms_.items.size(), 1);
  for (const std::uint32_t item : drawn_) {
    if (item == first || !outlook.learned().table.At(item).IsOffered()) continue;
    terms_.items.push_back(item);
    terms_.stands_for.push_back(1 / Expected(outlook, item));
  }
  terms_.signals.resize(terms_.items.size());
  outlook.SignalsOf(terms_.items, terms_.signals);
  terms_.scores.clear();
  for (const Signals& signals : terms_.signals)
    terms_.scores.push_back(outlook.learned().weights.Score(signals));
}

void Rivals::DrawFew(Outlook& outlook, std::uint32_t chosen) {
  Draw(outlook, {.urn = 8, .catalogue = 2, .had = 2, .window = 2, .links = 0}, Purpose::kEstimate);
  drawn_.push_back(chosen);
  outlook.LinkOnly(drawn_);
  drawn_.pop_back();
  Weigh(outlook, kUnknownItem);
}

void Rivals::DrawMany(Outlook& outlook, std::uint32_t chosen) {
  links_ = &outlook.LinkAll();
  Draw(outlook, {.urn = 80, .catalogue = 32, .had = 32, .window = kWindow, .links = 64},
       Purpose::kLesson);
  Weigh(outlook, chosen);
}

double Rivals::LogProbability(std::uint32_t item, double score) const {
  double top = score;
  for (const double other : terms_.scores) top = std::max(top, other);
  double total = std::exp(score - top);
  for (std::size_t k = 0; k < terms_.items.size(); ++k) {
    if (terms_.items[k] != item) total += terms_.stands_for[k] * std::exp(terms_.scores[k] - top);
  }
  return score - top - std::log(total);
}

}  // namespace priorstream::learn::choice
