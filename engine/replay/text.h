#ifndef PRIORSTREAM_REPLAY_TEXT_H_
#define PRIORSTREAM_REPLAY_TEXT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The user's text, in comparisons and in messages.
namespace priorstream::replay {

std::string_view Trim(std::string_view text);

inline bool IsAscii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= c;
  return bits < 0x80;
}

// Of any script. What is not UTF-8 counts as one.
bool HasLetter(std::string_view text);

// Overwrites `out` with `text` in Unicode's composed form (NFC), so that an accent
// compares equal however it was stored. False if `text` is not UTF-8.
bool Compose(std::string_view text, std::string& out);

// Equal for texts that differ only in letter case, width, invisible characters or surrounding
// spaces.
std::string Fold(std::string_view text);

// For a message: in quotes and cut if long, with control characters escaped.
// Unlike `Quote`, leaves other scripts readable.
std::string Show(std::string_view text);
// The first few, with commas between them.
std::string ShowAll(std::span<const std::string> texts);
// Escaped, but neither quoted nor cut.
std::string Printable(std::string_view text);

// Such as "1,234,567".
std::string Grouped(std::uint64_t count);
// Such as "1 row" and "2,000 rows".
std::string Counted(std::uint64_t count, std::string_view noun);

// Appends the shortest text that reads back as `value`.
void AppendNumber(double value, std::string& out);

// Appends `text` as one cell of a table. Text that a spreadsheet would run as a
// formula gets an apostrophe in front, and so does such text after apostrophes.
void AppendCell(std::string_view text, std::string& out);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TEXT_H_
