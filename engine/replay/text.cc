#include "replay/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "csv.h"
#include "utf8proc.h"

namespace priorstream::replay {
namespace {

bool MapUnicode(std::string_view text, int options, std::string& out) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                   &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
  if (size < 0) return false;
  out.assign(reinterpret_cast<const char*>(mapped), size);
  return true;
}

}  // namespace

std::string_view Trim(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

bool HasLetter(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    if (size < 0 || utf8proc_category_string(code)[0] == 'L') return true;
    text.remove_prefix(size);
  }
  return false;
}

bool Compose(std::string_view text, std::string& out) {
  if (IsAscii(text)) {
    out.assign(text);
    return true;
  }
  return MapUnicode(text, UTF8PROC_STABLE | UTF8PROC_COMPOSE, out);
}

std::string Fold(std::string_view text) {
  std::string folded(text);
  MapUnicode(
      text,
      UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_STRIPCC,
      folded);
  return std::string(Trim(folded));
}

std::string Printable(std::string_view text) {
  const absl::string_view view(text.data(), text.size());
  std::string composed;
  return Compose(text, composed) ? absl::Utf8SafeCHexEscape(view) : absl::CHexEscape(view);
}

std::string Show(std::string_view text) {
  constexpr std::size_t kShownBytes = 60;
  if (text.size() <= kShownBytes) return "\"" + Printable(text) + "\"";
  std::size_t end = kShownBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // Not inside a character.
  return "\"" + Printable(text.substr(0, end)) + "...\"";
}

std::string ShowAll(std::span<const std::string> texts) {
  constexpr std::size_t kShownTexts = 8;
  std::string shown;
  for (const std::string& text : texts.first(std::min(texts.size(), kShownTexts))) {
    absl::StrAppend(&shown, shown.empty() ? "" : ", ", Show(text));
  }
  if (texts.size() > kShownTexts)
    absl::StrAppend(&shown, " and ", texts.size() - kShownTexts, " more");
  return shown;
}

std::string Grouped(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::ptrdiff_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string Counted(std::uint64_t count, std::string_view noun) {
  return absl::StrCat(Grouped(count), " ", std::string(noun), count == 1 ? "" : "s");
}

void AppendNumber(double value, std::string& out) {
  std::array<char, 32> text{};
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

void AppendCell(std::string_view text, std::string& out) {
  constexpr std::string_view kFormulaStarts = "=+-@\t\r";
  const std::size_t first = text.find_first_not_of("' ");
  const bool formula =
      first != std::string_view::npos && kFormulaStarts.find(text[first]) != std::string_view::npos;
  if (!formula && Trim(text) == text &&
      text.find_first_of(",;\t\"\r\n") == std::string_view::npos) {
    out += text;
    return;
  }
  const std::string cell = (formula ? "'" : "") + std::string(text);
  const std::size_t at = out.size();
  out.resize(at + csv_write(nullptr, 0, cell.data(), cell.size()));
  csv_write(out.data() + at, out.size() - at, cell.data(), cell.size());
}

}  // namespace priorstream::replay
