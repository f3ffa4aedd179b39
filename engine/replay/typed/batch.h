#ifndef PRIORSTREAM_REPLAY_TYPED_BATCH_H_
#define PRIORSTREAM_REPLAY_TYPED_BATCH_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "replay/typed/wire.h"

// The messages of wire.h, checked and taken apart. Each function gives nothing for one that is
// malformed.
namespace priorstream::replay::wire {

struct Header {
  struct Column {
    std::string name;
    std::string type;
    Kind kind{};
    Unasked unasked{};
  };
  struct Part {
    std::string name;
    std::uint64_t rows = 0;
  };
  std::string name;
  std::uint64_t first_row = 0;
  std::vector<Column> columns;
  std::vector<Part> parts;
};
std::optional<Header> ParseHeader(std::string_view message);

struct Array {
  bool IsGap(std::size_t i) const {
    return encoding == Encoding::kNone || (!gaps.empty() && gaps[i] != 0);
  }
  // A value, or else an offset.
  template <class T>
  T At(std::size_t i) const {
    T value{};
    std::memcpy(&value, values.data() + i * sizeof(T), sizeof(T));
    return value;
  }
  std::string_view Text(std::size_t i) const {
    return {bytes.data() + At<std::uint64_t>(i), bytes.data() + At<std::uint64_t>(i + 1)};
  }

  Encoding encoding = Encoding::kNone;
  std::string_view gaps;
  std::string_view values;
  std::string_view bytes;
};

// It views its message.
struct Batch {
  struct Column {
    Array cells;
    // Of its lists.
    Array elements;
  };
  std::uint64_t rows = 0;
  std::vector<Column> columns;
  // Whether all its text is.
  bool ascii = true;
};
std::optional<Batch> ParseBatch(std::string_view message, std::size_t columns);

}  // namespace priorstream::replay::wire

#endif  // PRIORSTREAM_REPLAY_TYPED_BATCH_H_
