#ifndef PRIORSTREAM_SERVER_JSON_TOKENS_H_
#define PRIORSTREAM_SERVER_JSON_TOKENS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace priorstream::server {

// Cuts JSON into tokens. Protobuf's parser, which clients are written against, also takes
// single quotes and keys without quotes, so no strict JSON library can do this.
class JsonTokens {
 public:
  explicit JsonTokens(std::string_view text) : text_(text) {}

  // The next token's first character, or 0 at the end.
  char Peek();
  bool AtEnd() { return Peek() == 0 && position_ == text_.size(); }
  bool AtString() { return Peek() == '"' || Peek() == '\''; }
  // Takes `mark` if it is next.
  bool Take(char mark);
  // Takes a number, a literal or a key without quotes. Empty if none is next.
  std::string_view TakeWord();
  // Takes the string that is next. Nullopt if it has no end, or is not UTF-8.
  std::optional<std::string> TakeString();
  // Takes any token, unread.
  void Skip();

  // The bytes taken so far.
  std::size_t position() const { return position_; }

 private:
  // The text between the quotes, as it is.
  std::optional<std::string_view> TakeQuoted();

  std::string_view text_;
  std::size_t position_ = 0;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_JSON_TOKENS_H_
