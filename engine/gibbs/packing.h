#ifndef PRIORSTREAM_GIBBS_PACKING_H_
#define PRIORSTREAM_GIBBS_PACKING_H_

#include <span>
#include <vector>

// A task is stored as a flat list of numbers, with each list in it preceded by
// its length.
namespace priorstream::gibbs {

inline void PackList(std::span<const double> list, std::vector<double>& out) {
  out.push_back(static_cast<double>(list.size()));
  out.insert(out.end(), list.begin(), list.end());
}

class Unpacker {
 public:
  explicit Unpacker(std::span<const double> packed) : left_(packed) {}

  double Number() { return Take(1)[0]; }
  std::ptrdiff_t Count() { return static_cast<std::ptrdiff_t>(Number()); }
  void List(std::vector<double>& list) {
    const std::span<const double> values = Take(Count());
    list.assign(values.begin(), values.end());
  }

 private:
  std::span<const double> Take(std::size_t count) {
    const std::span<const double> taken = left_.first(count);
    left_ = left_.subspan(count);
    return taken;
  }

  std::span<const double> left_;
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_PACKING_H_
