#include "server/json_tokens.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"

namespace priorstream::server {
namespace {

bool IsInWord(unsigned char c) {
  return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '+' || c == '_' || c == '$';
}

bool IsValidUtf8(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &code);
    if (size <= 0) return false;
    text.remove_prefix(static_cast<std::size_t>(size));
  }
  return true;
}

// Takes \uXXXX, and gives -1 if that is not next.
std::int32_t TakeCodeUnit(std::string_view& text) {
  constexpr std::size_t kSize = 6;
  std::uint16_t unit = 0;
  if (text.size() < kSize || !text.starts_with("\\u")) return -1;
  const char* end = text.data() + kSize;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return -1;
  text.remove_prefix(kSize);
  return unit;
}

// Takes one \uXXXX, or the two of a surrogate pair.
bool TakeCodePoint(std::string_view& text, std::string& out) {
  std::int32_t code = TakeCodeUnit(text);
  if (code >= 0xD800 && code < 0xDC00) {
    const std::int32_t low = TakeCodeUnit(text);
    if (low < 0xDC00 || low >= 0xE000) return false;
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
  }
  if (code < 0 || !utf8proc_codepoint_valid(code)) return false;
  std::array<std::uint8_t, 4> bytes{};
  out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
  return true;
}

}  // namespace

char JsonTokens::Peek() {
  for (; position_ < text_.size(); ++position_) {
    if (!absl::ascii_isspace(static_cast<unsigned char>(text_[position_]))) return text_[position_];
  }
  return 0;
}

bool JsonTokens::Take(char mark) {
  if (Peek() != mark) return false;
  ++position_;
  return true;
}

std::string_view JsonTokens::TakeWord() {
  Peek();
  const std::size_t start = position_;
  while (position_ < text_.size() && IsInWord(text_[position_])) ++position_;
  return text_.substr(start, position_ - start);
}

std::optional<std::string_view> JsonTokens::TakeQuoted() {
  const char quote = Peek();
  const std::size_t start = position_ + 1;
  std::size_t end = start;
  while (end < text_.size() && text_[end] != quote) end += text_[end] == '\\' ? 2 : 1;
  position_ = std::min(end + 1, text_.size());
  if (end >= text_.size()) return std::nullopt;
  return text_.substr(start, end - start);
}

std::optional<std::string> JsonTokens::TakeString() {
  const std::optional<std::string_view> quoted = TakeQuoted();
  if (!quoted || !IsValidUtf8(*quoted)) return std::nullopt;
  constexpr std::string_view kLetters = "bfnrtv\"'\\/";
  constexpr std::string_view kMeanings = "\b\f\n\r\t\v\"'\\/";
  std::string out;
  std::string_view rest = *quoted;
  for (std::size_t at = 0; (at = rest.find('\\')) != std::string_view::npos;) {
    out += rest.substr(0, at);
    rest.remove_prefix(at);
    if (const std::size_t known = kLetters.find(rest[1]); known != std::string_view::npos) {
      out += kMeanings[known];
      rest.remove_prefix(2);
    } else if (absl::ascii_ispunct(static_cast<unsigned char>(rest[1]))) {
      rest.remove_prefix(1);
    } else if (!TakeCodePoint(rest, out)) {
      // Protobuf would drop the backslash of "caf\xe9" or "DOMAIN\ann".
      return std::nullopt;
    }
  }
  out += rest;
  return out;
}

void JsonTokens::Skip() {
  if (AtString()) {
    TakeQuoted();
  } else if (TakeWord().empty() && position_ < text_.size()) {
    ++position_;
  }
}

}  // namespace priorstream::server
