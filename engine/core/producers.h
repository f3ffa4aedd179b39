#ifndef PRIORSTREAM_CORE_PRODUCERS_H_
#define PRIORSTREAM_CORE_PRODUCERS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "core/stored.pb.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::core {

// Whether a producer whose last number was `last` may send `request` now. If not,
// fills in `reply`: a duplicate, or the error for a gap.
bool AdmitAfter(std::uint64_t last, const v1::Request& request, v1::Reply& reply);

// How far each producer of one model has got.
class Producers {
 public:
  // Beyond this many, the one that has been silent longest is dropped.
  static constexpr std::size_t kLimit = 16384;

  Producers() = default;
  explicit Producers(const stored::Model& stored);

  // 0 for an unknown producer.
  std::uint64_t Last(const std::string& producer) const;

  // Does nothing for a request without a producer.
  void Use(const v1::Request& request) {
    if (!request.producer().empty())
      Use(request.producer(), request.sequence(), request.bookmark());
  }
  void Use(const std::string& producer, std::uint64_t sequence, const std::string& bookmark);

  void Export(stored::Model& out) const;
  void Export(v1::StatsReply::Model& out) const;

 private:
  struct Position {
    std::uint64_t sequence = 0;
    std::uint64_t last_used = 0;
    std::string bookmark;
  };
  std::map<std::string, Position> positions_;
  std::uint64_t uses_ = 0;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_PRODUCERS_H_
