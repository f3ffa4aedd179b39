#include "learn/linear/trail.h"

#include <array>
#include <bit>
#include <cmath>

namespace priorstream::learn::linear {
namespace {

// A row is a header, its label, and those of these parts that it has, in this order. Then come
// its item, its factors, its named features and the attributes, whose sizes the header has above
// the flags.
enum Part : std::uint8_t {
  kHasTime = 1,
  kHasWeight = 2,
  kHasOffset = 4,
  kHasFeatures = 8,
  kHasShared = 16
};
constexpr int kFlagBits = 5;
constexpr int kSizeBits = 16;

}  // namespace

void Trail::Add(const TrailLayout& layout, const Row& row, const double* named,
                std::span<const double> attributes, const SharedTable::Message& sent,
                const factors::Clue& clue, std::span<const double> told) {
  const bool shares = row.shared.variance > 0;
  const std::uint64_t named_size = row.named_end - row.named_begin;
  const std::uint64_t header =
      (std::isnan(row.time) ? 0 : kHasTime) | (row.weight == 1 ? 0 : kHasWeight) |
      (row.offset == 0 ? 0 : kHasOffset) | (row.features == nullptr ? 0 : kHasFeatures) |
      (shares ? kHasShared : 0) | (named_size | attributes.size() << kSizeBits) << kFlagBits;
  last = open.size();
  open.resize(last + 17 + told.size() + layout.features + named_size + attributes.size());
  gibbs::Packer out(open.data() + last);
  out.Numbers(header, row.label);
  if ((header & kHasTime) != 0) out.Numbers(row.time);
  if ((header & kHasWeight) != 0) out.Numbers(row.weight);
  if ((header & kHasOffset) != 0) out.Numbers(row.offset);
  if (row.features != nullptr) out.Rest({row.features, layout.features});
  if (shares) {
    out.Numbers(row.fingerprint, row.shared.mean, row.shared.variance);
    out.List(told);
  }
  if (layout.items) {
    const SharedTable::Message seen = row.item == nullptr ? SharedTable::Message() : *row.item;
    out.Numbers(row.item_number, seen.precision, seen.pull, sent.precision, sent.pull);
  }
  if (layout.factors) {
    out.Bytes(std::as_bytes(std::span(&row.factors, 1)));
    out.Bytes(std::as_bytes(std::span(&clue, 1)));
  }
  if (named_size > 0) out.Rest({named + row.named_begin, named_size});
  out.Rest(attributes);
  open.resize(out.next() - open.data());
}

void ReadFootprints(const TrailLayout& layout, std::span<const double> numbers,
                    std::vector<Footprint>& out) {
  for (std::size_t at = 0; at < numbers.size();) {
    const auto header = static_cast<std::uint64_t>(numbers[at++]);
    const auto take = [&](Part part, double usual) {
      return (header & part) != 0 ? numbers[at++] : usual;
    };
    Footprint& footprint = out.emplace_back();
    Row& row = footprint.row;
    row.label = numbers[at++];
    row.time = take(kHasTime, NAN);
    row.weight = take(kHasWeight, 1);
    row.offset = take(kHasOffset, 0);
    if ((header & kHasFeatures) != 0) {
      row.features = numbers.data() + at;
      at += layout.features;
    }
    if ((header & kHasShared) != 0) {
      row.fingerprint = static_cast<std::uint64_t>(numbers[at]);
      row.shared = {numbers[at + 1], numbers[at + 2]};
      footprint.told = numbers.subspan(at + 4, static_cast<std::size_t>(numbers[at + 3]));
      at += 4 + footprint.told.size();
    }
    if (layout.items) {
      row.item_number = static_cast<std::int32_t>(numbers[at]);
      footprint.seen = {numbers[at + 1], numbers[at + 2]};
      footprint.sent = {numbers[at + 3], numbers[at + 4]};
      at += 5;
    }
    if (layout.factors) {
      footprint.row.factors =
          std::bit_cast<factors::Term>(std::array{numbers[at], numbers[at + 1]});
      footprint.clue = std::bit_cast<factors::Clue>(numbers[at + 2]);
      at += 3;
    }
    const std::uint64_t sizes = header >> kFlagBits;
    row.shared_begin = row.named_begin = static_cast<std::uint32_t>(at);
    footprint.attributes_begin = static_cast<std::uint32_t>(at += sizes % (1 << kSizeBits));
    row.named_end = static_cast<std::uint32_t>(at += sizes >> kSizeBits);
  }
}

void Trail::Turn(std::size_t end, std::vector<Page>& pages) {
  if (end == 0) return;
  const auto rest = open.begin() + static_cast<std::ptrdiff_t>(end);
  pages.push_back({next_page++, {open.begin(), rest}});
  open.erase(open.begin(), rest);
  last = 0;
}

}  // namespace priorstream::learn::linear
