#ifndef PRIORSTREAM_GIBBS_PACKING_H_
#define PRIORSTREAM_GIBBS_PACKING_H_

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

// A task is stored as a flat list of numbers, with each list in it preceded by
// its length.
namespace priorstream::gibbs {

// The numbers that so many bytes take.
constexpr std::size_t NumbersFor(std::size_t bytes) {
  return (bytes + sizeof(double) - 1) / sizeof(double);
}

// Writes into room that is known to be enough.
class Packer {
 public:
  explicit Packer(double* room) : next_(room) {}

  template <class... Number>
  void Numbers(Number... numbers) {
    ((*next_++ = static_cast<double>(numbers)), ...);
  }
  void List(std::span<const double> list) {
    Numbers(list.size());
    Rest(list);
  }
  void Rest(std::span<const double> list) { next_ = std::copy_n(list.data(), list.size(), next_); }
  void Bytes(std::span<const std::byte> bytes) {
    if (bytes.size() % sizeof(double) != 0) next_[bytes.size() / sizeof(double)] = 0;
    if (!bytes.empty()) std::memcpy(next_, bytes.data(), bytes.size());
    next_ += NumbersFor(bytes.size());
  }
  const double* next() const { return next_; }

 private:
  double* next_;
};

// Past the end it reads zeros and empty lists.
class Unpacker {
 public:
  explicit Unpacker(std::span<const double> packed) : left_(packed) {}

  double Number() {
    const std::span<const double> one = Take(1);
    return one.empty() ? 0 : one[0];
  }
  std::ptrdiff_t Count() {
    const double number = Number();
    sound_ = sound_ && number > -1e18 && number < 1e18;
    return sound_ ? static_cast<std::ptrdiff_t>(number) : 0;
  }
  void Numbers(std::span<double> numbers) {
    std::ranges::copy(Take(numbers.size()), numbers.begin());
  }
  void List(std::vector<double>& list) { Assign(Take(Count()), list); }
  void Bytes(std::span<std::byte> bytes) {
    const std::span<const double> taken = Take(NumbersFor(bytes.size()));
    if (!taken.empty()) std::memcpy(bytes.data(), taken.data(), bytes.size());
  }
  // All that is left.
  void Rest(std::vector<double>& list) { Assign(Take(left_.size()), list); }

  // Whether all that was asked for was there, and nothing more.
  bool complete() const { return sound_ && left_.empty(); }

 private:
  static void Assign(std::span<const double> values, std::vector<double>& list) {
    list.assign(values.begin(), values.end());
  }
  std::span<const double> Take(std::size_t count) {
    sound_ = sound_ && count <= left_.size();
    if (!sound_) return {};
    const std::span<const double> taken = left_.first(count);
    left_ = left_.subspan(count);
    return taken;
  }

  std::span<const double> left_;
  bool sound_ = true;
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_PACKING_H_
