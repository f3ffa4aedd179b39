#include "replay/typed/batch.h"

#include "replay/text.h"

namespace priorstream::replay::wire {
namespace {

// After a fault it gives zeros and empty texts.
class Cursor {
 public:
  explicit Cursor(std::string_view message) : rest_(message) {}

  bool ok() const { return ok_; }
  bool IsDone() const { return ok_ && rest_.empty(); }

  std::string_view Take(std::uint64_t count, std::size_t width = 1) {
    ok_ = ok_ && count <= rest_.size() / width;
    const std::string_view taken = rest_.substr(0, ok_ ? count * width : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <class T = std::uint64_t>
  T Read() {
    const std::string_view bytes = Take(sizeof(T));
    T value{};
    if (ok_) std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }
  std::string ReadText() { return std::string(Take(Read())); }

  Array ReadArray(std::uint64_t count) {
    constexpr std::uint64_t kMostValues = std::uint64_t{1} << 32;
    ok_ = ok_ && count <= kMostValues;
    Array array;
    array.encoding = Read<Encoding>();
    if (Read<char>() != 0) array.gaps = Take(count);
    switch (array.encoding) {
      case Encoding::kNone:
        return array;
      case Encoding::kBool:
      case Encoding::kFloat:
        array.values = Take(count, array.encoding == Encoding::kBool ? 1 : sizeof(float));
        return array;
      case Encoding::kDouble:
      case Encoding::kSigned:
      case Encoding::kUnsigned:
      case Encoding::kTime:
      case Encoding::kDate:
        array.values = Take(count, 8);
        return array;
      case Encoding::kText:
      case Encoding::kList:
        array.values = Take(count + 1, 8);
        for (std::size_t i = 0; i < count && ok_; ++i) {
          ok_ = array.At<std::uint64_t>(i) <= array.At<std::uint64_t>(i + 1);
        }
        if (ok_ && array.encoding == Encoding::kText) {
          array.bytes = Take(array.At<std::uint64_t>(count));
        }
        return array;
    }
    ok_ = false;
    return array;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace

std::optional<Header> ParseHeader(std::string_view message) {
  Cursor in(message);
  Header header;
  header.name = in.ReadText();
  header.first_row = in.Read();
  for (std::uint64_t left = in.Read(); left > 0 && in.ok(); --left) {
    header.columns.push_back({in.ReadText(), in.ReadText(), in.Read<Kind>(), in.Read<Unasked>()});
  }
  for (std::uint64_t left = in.Read(); left > 0 && in.ok(); --left) {
    header.parts.push_back({in.ReadText(), in.Read()});
  }
  return in.IsDone() ? std::optional(std::move(header)) : std::nullopt;
}

std::optional<Batch> ParseBatch(std::string_view message, std::size_t columns) {
  Cursor in(message);
  Batch batch;
  batch.rows = in.Read();
  batch.columns.resize(columns);
  for (auto& [cells, elements] : batch.columns) {
    cells = in.ReadArray(batch.rows);
    if (in.ok() && cells.encoding == Encoding::kList) {
      elements = in.ReadArray(cells.At<std::uint64_t>(batch.rows));
    }
    if (elements.encoding == Encoding::kList) return std::nullopt;
    batch.ascii = batch.ascii && IsAscii(cells.bytes) && IsAscii(elements.bytes);
  }
  return in.IsDone() ? std::optional(std::move(batch)) : std::nullopt;
}

}  // namespace priorstream::replay::wire
