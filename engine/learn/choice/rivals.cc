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
  const std::span<const std::uint32_t> items = links_->items();
  links_total_ = 0;
  for (std::size_t k = 0; k < items.size(); ++k) links_total_ += LinkMass(links_->sums(k));
  if (links_total_ == 0) {
    plan_.links = 0;
    return;
  }
  const double scale = static_cast<double>(count) / links_total_;
  for (std::size_t k = 0; k < items.size(); ++k) {
    offset += scale * LinkMass(links_->sums(k));
    for (; offset >= 1; --offset) drawn_.push_back(items[k]);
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
  if (const Four* sums = plan_.links > 0 ? links_->Find(item) : nullptr) {
    expected += static_cast<double>(plan_.links) * LinkMass(*sums) / links_total_;
  }
  return expected;
}

void Rivals::Add(const Outlook& outlook, std::uint32_t item, double stands_for) {
  const Signals signals = outlook.SignalsOf(item);
  rivals_.push_back({signals, outlook.learned().weights.Score(signals), stands_for, item});
}

void Rivals::AddDrawn(const Outlook& outlook, std::uint32_t but) {
  for (const std::uint32_t item : drawn_) {
    if (item == but || !outlook.learned().table.At(item).IsOffered()) continue;
    Add(outlook, item, 1 / Expected(outlook, item));
  }
}

void Rivals::DrawFew(Outlook& outlook, std::uint32_t chosen) {
  Draw(outlook, {.urn = 8, .catalogue = 2, .had = 2, .window = 2, .links = 0}, Purpose::kEstimate);
  drawn_.push_back(chosen);
  outlook.LinkOnly(drawn_);
  drawn_.pop_back();
  rivals_.clear();
  AddDrawn(outlook, kUnknownItem);
}

void Rivals::DrawMany(Outlook& outlook, std::uint32_t chosen) {
  links_ = &outlook.LinkAll();
  Draw(outlook, {.urn = 80, .catalogue = 32, .had = 32, .window = kWindow, .links = 64},
       Purpose::kLesson);
  rivals_.clear();
  Add(outlook, chosen, 1);
  AddDrawn(outlook, chosen);
}

double Rivals::LogProbability(std::uint32_t item, double score) const {
  double top = score;
  for (const Rival& rival : rivals_) top = std::max(top, rival.score);
  double total = std::exp(score - top);
  for (const Rival& rival : rivals_) {
    if (rival.item != item) total += rival.stands_for * std::exp(rival.score - top);
  }
  return score - top - std::log(total);
}

}  // namespace priorstream::learn::choice
