#ifndef PRIORSTREAM_REPLAY_TABLE_CELLS_H_
#define PRIORSTREAM_REPLAY_TABLE_CELLS_H_

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "boost/endian/conversion.hpp"

// One cell's text as a value. An error's message goes on from the cell's text, as
// in "is not a number".
namespace priorstream::replay {

// Empty, or one of the ways in which programs write that a number is missing.
bool IsMissingNumber(std::string_view cell);
// The same for text, where "null" and "nan" could be names.
bool IsMissingText(std::string_view cell);
// A quick test for that, which most cells fail.
inline bool MayBeMissingText(std::string_view cell) {
  return cell.empty() || cell.back() == 'A' || cell.back() == '>' || cell.back() == 'N';
}

// Whether the cell is a number under either decimal mark, or true or false.
bool LooksNumeric(std::string_view cell);
// These too are read as 1 and 0, but may as well be the name of a column.
bool IsYesOrNo(std::string_view cell);
// Whether it is a number but for a unit, a currency, brackets or a trailing sign.
bool IsDressedNumber(std::string_view cell);
// Three or more groups of digits between dots, as in a version or an address, and not as in a date.
bool IsDotted(std::string_view cell);

// How a table writes its numbers.
struct NumberStyle {
  // The decimal mark, '.' or ',', or 0 while it is unknown.
  char mark = 0;
  // Whether the other of the two is known to separate thousands.
  bool grouped = false;
};

// The style that a number must have. 12,5 and 0,125 show a mark, 1.250,5 and
// 1.250.000 show all, and 1,250 shows nothing.
NumberStyle ShownStyle(std::string_view cell);

class NumberReader {
 public:
  // What `style` leaves open is settled by the first cell that shows it. Until then
  // 1,250 is refused, and so is 1.250 unless `point_is_likely`.
  explicit NumberReader(NumberStyle style = {'.', false}, bool point_is_likely = true)
      : style_(style), point_is_likely_(point_is_likely) {}

  // A JSON number such as 1.250 has a decimal point, whatever the text beside it has.
  static NumberReader ForJson(char declared_mark) {
    NumberReader reader({declared_mark == 0 ? '.' : declared_mark, declared_mark == '.'});
    reader.learns_grouping_ = declared_mark != ',';
    return reader;
  }

  // The quick way for an ordinary cell. If it fails, ask `Read`.
  [[gnu::always_inline]] bool ReadPlain(std::string_view cell, double& value) const {
    return ReadShort(cell, value) || ReadLong(cell, value);
  }

  // Also takes a sign in front, a decimal comma, separators between thousands, true
  // or false, and yes or no.
  absl::StatusOr<double> Read(std::string_view cell);

 private:
  // A sign is as good as random, so it is taken off and put back without a branch.
  static constexpr std::array kSigns = {1.0, -1.0};

  bool ReadShort(std::string_view cell, double& value) const;
  bool ReadLong(std::string_view cell, double& value) const;

  NumberStyle style_;
  bool point_is_likely_;
  bool learns_grouping_ = true;
};

// Most of the time of reading a table is spent here. Up to eight characters after the sign
// are read at once, as the bytes of one word. The digits as a whole number and the power of
// ten are both exact, so their quotient is correctly rounded.
[[gnu::always_inline]] inline bool NumberReader::ReadShort(std::string_view cell,
                                                           double& value) const {
  static constexpr std::array kDivisors = {1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1e0};
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  if (cell.empty()) return false;
  const auto negative = static_cast<std::size_t>(cell.front() == '-');
  const auto* text = reinterpret_cast<const unsigned char*>(cell.data()) + negative;
  const std::size_t size = cell.size() - negative;
  if (size == 0 || size > 8) return false;
  const auto four = [&](std::size_t at) {
    return std::uint64_t{boost::endian::load_little_u32(text + at)} << 8 * at;
  };
  const auto one = [&](std::size_t at) { return std::uint64_t{text[at]} << 8 * at; };
  const std::uint64_t word =
      size >= 4 ? four(0) | four(size - 4) : one(0) | one(size / 2) | one(size - 1);
  // A digit's value in each byte, with zeros in front and the last digit highest.
  std::uint64_t digits = (word ^ '0' * kEachByte) << 8 * (8 - size);
  const std::uint64_t others = ((digits + (0x80 - 10) * kEachByte) | digits) & 0x80 * kEachByte;
  std::size_t mark = 7;
  if (others != 0) {
    mark = static_cast<unsigned>(std::countr_zero(others)) / 8;
    const std::size_t at = mark + size - 8;
    if ((others & (others - 1)) != 0 || at == 0 || style_.mark == 0 ||
        text[at] != static_cast<unsigned char>(style_.mark))
      return false;
    // The digits before the mark move up over it.
    digits = (digits & -(others << 1)) | (digits & ((others >> 7) - 1)) << 8;
  }
  // Joins them into pairs, fours and all eight.
  digits = (digits * (10 * 0x100 + 1) >> 8) & 0x00FF00FF00FF00FF;
  digits = (digits * (100 * 0x10000 + 1) >> 16) & 0x0000FFFF0000FFFF;
  digits = digits * (10000 * 0x100000000 + 1) >> 32;
  value = static_cast<double>(digits) / (kSigns[negative] * kDivisors[mark]);
  return true;
}

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_CELLS_H_
