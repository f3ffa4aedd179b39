#include "learn/wide/told.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "gibbs/packing.h"

namespace priorstream::learn::wide {
namespace {

// A row has its stamp and its age, and then its messages. A page has the number of its rows and
// their age, and then so many numbers for each entry.
constexpr std::size_t kHeadNumbers = 2;
constexpr std::size_t kToldNumbers = 5;
constexpr std::size_t kMostTold = 16384;

}  // namespace

void WriteRow(std::uint64_t stamp, double age, std::span<const Sent> sent,
              std::vector<double>& list) {
  list.resize(kHeadNumbers + gibbs::NumbersFor(sent.size_bytes()));
  gibbs::Packer out(list.data());
  out.Numbers(stamp, age);
  out.Bytes(std::as_bytes(sent));
}

void ReadRow(std::span<const double> list, ToldVisitor visit) {
  if (list.empty()) return;
  for (auto bytes = std::as_bytes(list.subspan(kHeadNumbers)); bytes.size() >= sizeof(Sent);
       bytes = bytes.subspan(sizeof(Sent))) {
    Sent one{};
    std::memcpy(&one, bytes.data(), sizeof(one));
    visit({one.number, static_cast<std::uint64_t>(list[0]), 1, list[1], one.message()});
  }
}

bool OldRows::IsFull(std::span<const double> page) {
  return page.size() > kMostTold * kToldNumbers;
}

void OldRows::Visit(ToldVisitor visit) const {
  for (std::size_t at = kHeadNumbers; at + kToldNumbers <= page_.size(); at += kToldNumbers) {
    visit({static_cast<std::uint32_t>(page_[at]),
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
  std::ranges::stable_sort(added_, {}, &Told::number);
  const auto added = std::ssize(added_);
  Visit([&](const Told& told) { added_.push_back(told); });
  std::ranges::inplace_merge(added_, added_.begin() + added, {}, &Told::number);
  std::erase_if(added_, [&](const Told& told) { return !is_held(told); });
  double age = 0;
  for (const Told& told : added_) age = std::max(age, told.age);
  for (Told& told : added_) {
    if (told.age < age) told.sum = told.sum.Times(std::exp2(told.age - age));
  }
  std::vector<double> page = {static_cast<double>(rows() + added_rows_), age};
  for (auto next = added_.begin(); next != added_.end();) {
    Told all = *next;
    for (++next; next != added_.end() && next->number == all.number; ++next) {
      all.stamp = std::min(all.stamp, next->stamp);
      all.rows += next->rows;
      all.sum += next->sum;
    }
    page.resize(page.size() + kToldNumbers);
    gibbs::Packer(&page[page.size() - kToldNumbers])
        .Numbers(all.number, all.stamp, all.rows, all.sum.precision, all.sum.pull);
  }
  return page;
}

}  // namespace priorstream::learn::wide
