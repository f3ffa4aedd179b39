#include "learn/linear/task.h"

#include <array>
#include <bit>

namespace priorstream::learn::linear {

namespace {

using GuardNumbers = std::array<double, sizeof(Guard) / sizeof(double)>;

}  // namespace

[[gnu::flatten]] bool Task::Unpack(std::span<const double> record) {
  // An empty record reads as zeros and empty lists.
  gibbs::Unpacker in(record);
  rows = in.Count();
  stamp = in.Count();
  time = in.Number();
  const std::ptrdiff_t signed_epoch = in.Count();
  extended = signed_epoch < 0;
  epoch = extended ? ~signed_epoch : signed_epoch;
  in.List(attributes);
  mood.Unpack(in);
  cache.Unpack(in);
  window.Unpack(in);
  // Without them, they too read as zeros.
  gibbs::Unpacker none({});
  gibbs::Unpacker& extension = extended ? in : none;
  generation = extension.Count();
  GuardNumbers numbers{};
  extension.Numbers(numbers);
  guard = std::bit_cast<Guard>(numbers);
  trail.Unpack(extension);
  tastes.Unpack(extension);
  in.Rest(filters);
  return record.empty() || in.complete();
}

std::size_t Task::PackedSize(bool with_filters) const {
  return 5 + attributes.size() + mood.PackedSize() + cache.PackedSize() + window.PackedSize() +
         (extended ? 1 + GuardNumbers().size() + trail.PackedSize() + tastes.PackedSize() : 0) +
         (with_filters ? filters.size() : 0);
}

void Task::Pack(std::vector<double>& record, bool with_filters) const {
  const std::size_t size = PackedSize(with_filters);
  if (!Fits(record, size)) record = std::vector<double>();
  record.resize(size);
  gibbs::Packer out(record.data());
  out.Numbers(rows, stamp, time, static_cast<std::int64_t>(extended ? ~epoch : epoch));
  out.List(attributes);
  mood.Pack(out);
  cache.Pack(out);
  window.Pack(out);
  if (extended) {
    out.Numbers(generation);
    out.Rest(std::bit_cast<GuardNumbers>(guard));
    trail.Pack(out);
    tastes.Pack(out);
  }
  if (with_filters) out.Rest(filters);
}

}  // namespace priorstream::learn::linear
