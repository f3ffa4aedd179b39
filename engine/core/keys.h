#ifndef PRIORSTREAM_CORE_KEYS_H_
#define PRIORSTREAM_CORE_KEYS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

// The database's keys. Numbers in them are big-endian, so that they sort.
namespace priorstream::core {

// Earlier than any event.
inline constexpr std::int64_t kNoTime = std::numeric_limits<std::int64_t>::min();

inline constexpr std::string_view kCatalogKey = "c";
// After every key.
inline constexpr std::string_view kEndKey = "z";

// A key's first byte. The model's number follows it.
enum class Table : char {
  // Then a time and a task's id; no value.
  kExpiry = 'e',
  // Then a block's number; the value is that block of the shared columns' effects.
  kEffects = 'f',
  // The value is the learner's saved state.
  kLearner = 'l',
  // The value is a stored::Model.
  kModel = 'm',
  // Then a task's id and a page's number; the value is as a task's, with no time.
  kPage = 'p',
  // Then an entry's number; the value is that item.
  kShared = 's',
  // Then a task's id; the value is its newest time and its record.
  kTask = 't',
};

inline constexpr std::size_t kKeyPrefixBytes = 9;

inline void AppendBigEndian(std::uint64_t number, std::string& key) {
  for (int shift = 56; shift >= 0; shift -= 8) key.push_back(static_cast<char>(number >> shift));
}

inline std::string Key(Table table, std::uint64_t model, std::string_view id = {}) {
  std::string key(1, static_cast<char>(table));
  AppendBigEndian(model, key);
  return key.append(id);
}

// What follows the model's number in a page's key.
inline std::string PageId(std::string_view task, std::uint64_t number) {
  std::string id(task);
  AppendBigEndian(number, id);
  return id;
}

// Flipping the sign bit makes signed order the order of bytes.
inline std::string ExpiryKey(std::uint64_t model, std::int64_t time, std::string_view id = {}) {
  std::string key = Key(Table::kExpiry, model);
  AppendBigEndian(static_cast<std::uint64_t>(time ^ kNoTime), key);
  return key.append(id);
}

inline std::uint64_t ReadBigEndian(std::string_view bytes) {
  std::uint64_t bits = 0;
  for (const char byte : bytes.substr(0, 8)) bits = bits << 8 | static_cast<unsigned char>(byte);
  return bits;
}

inline std::uint64_t ModelOfKey(std::string_view key) { return ReadBigEndian(key.substr(1)); }

// The number that follows the model's.
inline std::uint64_t NumberAfterPrefix(std::string_view key) {
  return ReadBigEndian(key.substr(kKeyPrefixBytes));
}

inline std::int64_t TimeOfExpiryKey(std::string_view key) {
  return static_cast<std::int64_t>(NumberAfterPrefix(key)) ^ kNoTime;
}

inline std::string_view IdOfExpiryKey(std::string_view key) {
  return key.substr(kKeyPrefixBytes + 8);
}

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_KEYS_H_
