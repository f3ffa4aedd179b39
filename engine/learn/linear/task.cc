#include "learn/linear/task.h"

namespace priorstream::learn::linear {

bool Task::Unpack(const std::vector<double>& record) {
  if (record.empty()) {
    rows = stamp = epoch = 0;
    time = 0;
    attributes.clear();
    mood.Clear();
    cache.Clear();
    window.Clear();
    return true;
  }
  gibbs::Unpacker in(record);
  rows = in.Count();
  stamp = in.Count();
  time = in.Number();
  epoch = in.Count();
  in.List(attributes);
  mood.Unpack(in);
  cache.Unpack(in);
  window.Unpack(in);
  return in.complete();
}

void Task::Pack(std::vector<double>& record) const {
  // Built apart, so that the record takes no more memory than it needs.
  thread_local std::vector<double> packed;
  packed = {static_cast<double>(rows), static_cast<double>(stamp), time,
            static_cast<double>(epoch)};
  gibbs::PackList(attributes, packed);
  mood.Pack(packed);
  cache.Pack(packed);
  window.Pack(packed);
  if (record.capacity() != packed.size()) record = std::vector<double>();
  record.assign(packed.begin(), packed.end());
}

}  // namespace priorstream::learn::linear
