#include "learn/wide/told.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "gibbs/packing.h"

namespace priorstream::learn::wide {
namespace {

// A row has its stamp, which is negated if its messages go by key, its age, and then its messages.
// A page has the number of its rows and their age, and then so many numbers for each entry.
constexpr std::size_t kHeadNumbers = 2;
constexpr std::size_t kToldNumbers = 5;
constexpr std::size_t kMostTold = 16384;

template <class One>
void WriteAll(double stamp, double age, std::span<const One> sent, std::vector<double>& list) {
  list.resize(kHeadNumbers + gibbs::NumbersFor(sent.size_bytes()));
  gibbs::Packer out(list.data());
  out.Numbers(stamp, age);
  out.Bytes(std::as_bytes(sent));
}

std::uint64_t PlaceOf(const Sent& sent) { return sent.number; }
std::uint64_t PlaceOf(const NamedSent& sent) { return sent.key | kByKey; }

template <class One>
void ReadAll(std::span<const double> list, ToldVisitor visit) {
  for (auto bytes = std::as_bytes(list.subspan(kHeadNumbers)); bytes.size() >= sizeof(One);
       bytes = bytes.subspan(sizeof(One))) {
    One one{};
    std::memcpy(&one, bytes.data(), sizeof(one));
    visit({PlaceOf(one), static_cast<std::uint64_t>(std::abs(list[0])), 1, list[1], one.message()});
  }
}

// A key is too long for a double's digits, and is kept as its bits, with `kByKey` for the sign.
double NumberOfPlace(std::uint64_t place) {
  return place >= kByKey ? std::bit_cast<double>(place) : static_cast<double>(place);
}
std::uint64_t PlaceOf(double number) {
  return std::signbit(number) ? std::bit_cast<std::uint64_t>(number)
                              : static_cast<std::uint64_t>(number);
}

}  // namespace

void WriteRow(std::uint64_t stamp, double age, std::span<const Sent> sent,
              std::vector<double>& list) {
  WriteAll(static_cast<double>(stamp), age, sent, list);
}

void WriteRow(std::uint64_t stamp, double age, std::span<const NamedSent> sent,
              std::vector<double>& list) {
  WriteAll(-static_cast<double>(stamp), age, sent, list);
}

void ReadRow(std::span<const double> list, ToldVisitor visit) {
  if (list.empty()) return;
  list[0] < 0 ? ReadAll<NamedSent>(list, visit) : ReadAll<Sent>(list, visit);
}

bool OldRows::IsFull(std::span<const double> page) {
  return page.size() > kMostTold * kToldNumbers;
}

void OldRows::Visit(ToldVisitor visit) const {
  for (std::size_t at = kHeadNumbers; at + kToldNumbers <= page_.size(); at += kToldNumbers) {
    visit({PlaceOf(page_[at]),
           static_cast<std::uint64_t>(page_[at + 1]),
           static_cast<std::uint64_t>(page_[at + 2]),
           page_[1],
           {page_[at + 3], page_[at + 4]}});
  }
}

void OldRows::Add(std::span<const double> list) {
  ReadRow(list, [&](const Told& told) { added_.push_back(told); });
  ++added_rows_;
}

std::vector<double> OldRows::Merged(absl::FunctionRef<bool(const Told&)> is_held) && {
  std::ranges::stable_sort(added_, {}, &Told::place);
  const auto added = std::ssize(added_);
  Visit([&](const Told& told) { added_.push_back(told); });
  std::ranges::inplace_merge(added_, added_.begin() + added, {}, &Told::place);
  std::erase_if(added_, [&](const Told& told) { return !is_held(told); });
  double age = 0;
  for (const Told& told : added_) age = std::max(age, told.age);
  for (Told& told : added_) {
    if (told.age < age) told.sum = told.sum.Times(std::exp2(told.age - age));
  }
  std::vector<double> page = {static_cast<double>(rows() + added_rows_), age};
  for (auto next = added_.begin(); next != added_.end();) {
    Told all = *next;
    for (++next; next != added_.end() && next->place == all.place; ++next) {
      all.stamp = std::min(all.stamp, next->stamp);
      all.rows += next->rows;
      all.sum += next->sum;
    }
    page.resize(page.size() + kToldNumbers);
    gibbs::Packer(&page[page.size() - kToldNumbers])
        .Numbers(NumberOfPlace(all.place), all.stamp, all.rows, all.sum.precision, all.sum.pull);
  }
  return page;
}

}  // namespace priorstream::learn::wide
