#include "learn/catalogue.h"

#include "absl/container/flat_hash_set.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "learn/checks.h"
#include "priorstream/limits.h"

namespace priorstream::learn {
namespace {

bool IsBetter(const Best::Scored& a, const Best::Scored& b) {
  return a.score > b.score || (a.score == b.score && a.item < b.item);
}

void SortDistinct(std::vector<std::uint32_t>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

const SharedTable::Entry* InCatalogue(const SharedTable& table, const std::string& name) {
  const SharedTable::Entry* item = name.empty() ? nullptr : table.Find(SharedTable::Key(name));
  return item != nullptr && item->IsInCatalogue() ? item : nullptr;
}

absl::Status NotInCatalogue(const std::string& name) {
  return absl::NotFoundError(absl::StrCat("item = ", Quote(name), " is not in the catalogue"));
}

// A map's order changes from run to run, and what is stored must not.
std::string InOrder(const v1::NamedFeatures& features) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  features.SerializeToCodedStream(&coded);
  coded.Trim();
  return bytes;
}

}  // namespace

void Best::Offer(double score, std::uint32_t item) {
  if (!(score >= bar_) || k_ == 0) return;
  heap_.push_back({score, item});
  std::ranges::push_heap(heap_, IsBetter);
  if (heap_.size() > k_) {
    std::ranges::pop_heap(heap_, IsBetter);
    heap_.pop_back();
  }
  if (heap_.size() == k_) bar_ = heap_.front().score;
}

std::vector<Best::Scored> Best::Take() && {
  std::ranges::sort(heap_, IsBetter);
  return std::move(heap_);
}

Eligible::Eligible(const SharedTable& table, const v1::RecommendRequest& request,
                   std::vector<std::uint32_t> had, v1::RecommendReply& reply)
    : table_(table) {
  const auto bar = [&](const std::string& name) {
    if (const auto* item = InCatalogue(table, name)) barred_.push_back(item->number);
  };
  if (!request.include_had()) {
    barred_ = std::move(had);
    for (int i = 0; i < request.context().items_size(); ++i) {
      if (WeightOf(request.context(), i) > 0) bar(request.context().items(i));
    }
  }
  for (const std::string& name : request.exclude()) bar(name);
  SortDistinct(barred_);
  if (!request.has_allow()) return;

  constexpr int kNamed = 32;
  std::vector<std::uint32_t> allowed;
  for (const std::string& name : request.allow().items()) {
    const SharedTable::Entry* item = InCatalogue(table, name);
    if (item != nullptr && Has(item->number)) allowed.push_back(item->number);
    if (item == nullptr && reply.unknown_items_size() < kNamed) {
      reply.add_unknown_items(name.size() > limits::kNameBytes ? Quote(name) : name);
    }
  }
  SortDistinct(allowed);
  allowed_ = std::move(allowed);
}

std::vector<std::uint32_t> Eligible::All() const {
  if (allowed_) return *allowed_;
  std::vector<std::uint32_t> all;
  for (std::uint32_t item = 0; item < table_.size(); ++item) {
    if (Has(item)) all.push_back(item);
  }
  return all;
}

std::size_t Eligible::Count() const {
  if (allowed_) return allowed_->size();
  const auto is_offered = [&](std::uint32_t item) { return table_.At(item).IsOffered(); };
  std::size_t count = 0;
  for (std::uint32_t item = 0; item < table_.size(); ++item) count += is_offered(item) ? 1 : 0;
  return count - std::ranges::count_if(barred_, is_offered);
}

std::optional<std::uint32_t> Eligible::Sample(double uniform) const {
  const std::size_t size = allowed_ ? allowed_->size() : table_.size();
  const auto at = static_cast<std::uint32_t>(uniform * static_cast<double>(size));
  if (allowed_) return (*allowed_)[at];
  return Has(at) ? std::optional(at) : std::nullopt;
}

v1::NamedFeatures FeaturesOf(const SharedTable::Entry& item) {
  v1::NamedFeatures features;
  features.ParseFromString(item.features);
  return features;
}

FeatureList ListFeatures(const v1::NamedFeatures& features, bool zeros) {
  FeatureList list;
  for (const auto& [name, value] : features.numbers()) {
    if (zeros || value != 0) list.emplace_back(name, value);
  }
  for (const auto& [name, category] : features.categories()) {
    list.emplace_back(absl::StrCat(name, "=", category), 1);
  }
  for (const auto& [name, values] : features.lists()) {
    for (const std::string& value : values.values()) {
      if (!value.empty()) list.emplace_back(absl::StrCat(name, "=", value), 1);
    }
  }
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
  return list;
}

absl::Status CheckUpdates(const SharedTable& table, const v1::UpdateItemsRequest& request) {
  RETURN_IF_ERROR(CheckLength("the size of items", request.items_size(), limits::kItems));
  absl::flat_hash_set<std::string_view> added;
  for (int i = 0; i < request.items_size(); ++i) {
    const v1::UpdateItemsRequest::Update& update = request.items(i);
    RETURN_IF_ERROR(CheckName(absl::StrCat("items[", i, "].item"), update.item()));
    RETURN_IF_ERROR(CheckNamed(absl::StrCat("items[", i, "].features"), update.features()));
    if (table.Find(SharedTable::Key(update.item())) == nullptr) added.insert(update.item());
  }
  if (table.size() + added.size() <= SharedTable::kLimit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("items would pass the limit of ", SharedTable::kLimit, " items"));
}

void ApplyUpdates(SharedTable& table, const v1::UpdateItemsRequest& request,
                  absl::FunctionRef<void(SharedTable::Entry&, const FeatureList&)> refeatured,
                  Host& host, v1::UpdateItemsReply& reply) {
  constexpr int kItemsBetweenReaders = 256;
  for (int done = 0; const v1::UpdateItemsRequest::Update& update : request.items()) {
    SharedTable::Entry& item = table.Insert(SharedTable::Key(update.item()));
    if (!item.IsInCatalogue()) reply.set_added(reply.added() + 1);
    const FeatureList before = ListFeatures(FeaturesOf(item));
    table.Edit(item, [&](SharedTable::Entry& entry) {
      entry.given = true;
      if (update.has_retired()) entry.retired = update.retired();
      if (update.has_features()) entry.features = InOrder(update.features());
    });
    if (update.has_features()) refeatured(item, before);
    if (++done % kItemsBetweenReaders == 0) host.WithReaders([] {});
  }
}

absl::Status ListCatalogue(
    const SharedTable& table, const v1::ListItemsRequest& request,
    absl::FunctionRef<void(const SharedTable::Entry&, v1::ListItemsReply::Item&)> describe,
    v1::ListItemsReply& reply) {
  constexpr int kUsualLimit = 1000;
  RETURN_IF_ERROR(CheckLength("limit", request.limit(), limits::kListedItems));
  RETURN_IF_ERROR(CheckLength("the size of items", request.items_size(), limits::kListedItems));
  const bool named = request.items_size() > 0;
  const int usual = named ? request.items_size() : kUsualLimit;
  const int limit = request.limit() == 0 ? usual : static_cast<int>(request.limit());
  const std::uint64_t end = named ? request.items_size() : table.size();
  std::size_t bytes = 0;
  for (std::uint64_t at = request.start(); at < end; ++at) {
    const SharedTable::Entry* item =
        named ? InCatalogue(table, request.items(static_cast<int>(at))) : &table.At(at);
    if (item == nullptr) return NotInCatalogue(request.items(static_cast<int>(at)));
    if (!item->IsInCatalogue()) continue;
    if (reply.items_size() == limit || bytes > limits::kFrameBytes / 8) {
      reply.set_next(at);
      break;
    }
    bytes += item->name.size() + item->features.size();
    v1::ListItemsReply::Item& listed = *reply.add_items();
    listed.set_item(item->name);
    listed.set_rows(item->rows);
    listed.set_retired(item->retired);
    if (!item->features.empty()) *listed.mutable_features() = FeaturesOf(*item);
    describe(*item, listed);
  }
  return absl::OkStatus();
}

absl::Status FindSimilar(const SharedTable& table, const v1::SimilarItemsRequest& request,
                         absl::FunctionRef<void(const SharedTable::Entry&, OfferSimilar)> search,
                         v1::SimilarItemsReply& reply) {
  RETURN_IF_ERROR(CheckName("item", request.item()));
  RETURN_IF_ERROR(CheckLength("k", request.k(), limits::kListedItems));
  const SharedTable::Entry* item = InCatalogue(table, request.item());
  if (item == nullptr) return NotInCatalogue(request.item());
  Best best(Best::Wanted(request.k()));
  search(*item, [&](double likeness, std::uint32_t other) {
    if (likeness >= best.bar() && other != item->number && table.At(other).IsOffered()) {
      best.Offer(likeness, other);
    }
    return best.bar();
  });
  for (const auto& [likeness, other] : std::move(best).Take()) {
    reply.add_items(table.At(other).name);
    reply.add_scores(std::min(likeness, 1.0));
  }
  return absl::OkStatus();
}

}  // namespace priorstream::learn
