#ifndef PRIORSTREAM_REPLAY_TYPED_WIRE_H_
#define PRIORSTREAM_REPLAY_TYPED_WIRE_H_

#include <bit>
#include <cstdint>
#include <string_view>

// How a table with types passes between this program and the Python package, whose _wire.py is
// the other end. It is never stored, so it may change with the last byte of `kMagic`.
//
// After the magic come a header, batches of rows, and an empty end mark, each after its size.
// Sizes, counts and offsets have 8 bytes, and a text is its size and its bytes.
//
//   header  the table's name, if it is not its file's; the number of its first row;
//           a count of columns, each with a name, a type in words, a `Kind` and an `Unasked`;
//           a count of parts, each with a name and a count of rows
//   batch   a count of rows, and an array for each column
//   array   an `Encoding`; a byte that is 1 if a byte follows for each value, which is 1 for a gap;
//           then the values. Texts are offsets, one more than there are values, and then bytes.
//           Lists are such offsets, and then an array.
//
// A converter that reads waits after the header for a byte for each column, 1 if it is wanted.
namespace priorstream::replay::wire {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::string_view kMagic = "\x8aPSCOLS1";

enum class Kind : char {
  kNumber = 'n',
  kText = 's',
  kCategory = 'c',  // Names, even if they are numbers.
  kTime = 't',
  kList = 'l',
  kUnreadable = 'x',
};

// What becomes of a column that no flag names.
enum class Unasked : char {
  kUsed = 'u',
  kLeftOut = 'o',  // A frame's index.
  kRefused = 'r',  // It need not be names: bytes, or lists of numbers.
};

enum class Encoding : char {
  kNone = '0',  // All are gaps.
  kDouble = 'd',
  kFloat = 'f',
  kSigned = 'q',
  kUnsigned = 'Q',
  kBool = '?',
  kTime = 'T',  // Microseconds from 1970, in UTC.
  kDate = 'D',  // Likewise.
  kText = 's',
  kList = 'l',
};

}  // namespace priorstream::replay::wire

#endif  // PRIORSTREAM_REPLAY_TYPED_WIRE_H_
