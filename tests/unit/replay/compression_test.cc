#include "replay/compression.h"

#include <array>
#include <random>
#include <sstream>
#include <string>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"

namespace priorstream::replay {
namespace {

std::string Pack(const std::string& text, Compression compression) {
  std::ostringstream out;
  Packed packed(out, compression);
  packed << text;
  packed.Finish();
  return out.str();
}

absl::StatusOr<std::string> Unpack(const std::string& bytes) {
  std::istringstream packed(bytes);
  Unpacked in(packed);
  std::string text;
  for (std::array<char, 97> chunk{}; in.peek() != std::istream::traits_type::eof();) {
    text.append(chunk.data(), in.read(chunk.data(), chunk.size()).gcount());
  }
  EXPECT_EQ(in.bad(), !in.damage().ok());
  if (in.bad()) return in.damage();
  return text;
}

// Bytes that are stored as they are, and then some that compress well.
std::string MixedText(std::size_t size) {
  std::mt19937 random(1);
  std::string text(size, 'z');
  for (std::size_t i = 0; i < size / 2; ++i) text[i] = static_cast<char>(random());
  return text;
}

class CompressionTest : public testing::TestWithParam<Compression> {};

TEST_P(CompressionTest, ReadsBackAnySize) {
  for (const std::size_t size : {0, 1, 97, 4096, 300'000}) {
    const std::string text = MixedText(size);
    EXPECT_TRUE(Unpack(Pack(text, GetParam())).value_or("failed") == text) << size;
  }
}

TEST_P(CompressionTest, EveryCutIsNoticedButThatBetweenTwoParts) {
  const std::string text = MixedText(300);
  const std::string first = Pack(text.substr(0, 100), GetParam());
  const std::string bytes = first + Pack(text.substr(100), GetParam());
  EXPECT_EQ(Unpack(bytes).value_or("failed"), text);
  // Fewer bytes do not show that the file is compressed.
  for (std::size_t size = 4; size < bytes.size(); ++size) {
    EXPECT_EQ(absl::IsDataLoss(Unpack(bytes.substr(0, size)).status()), size != first.size())
        << size;
  }
}

INSTANTIATE_TEST_SUITE_P(, CompressionTest,
                         testing::Values(Compression::kGzip, Compression::kZstd));

TEST(Compression, NoFlippedBitOfGzipChangesTheText) {
  const std::string text = MixedText(200);
  const std::string bytes = Pack(text, Compression::kGzip);
  for (std::size_t at = 2; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= static_cast<char>(1 << at % 8);
    EXPECT_EQ(Unpack(damaged).value_or(text), text) << at;
  }
}

TEST(Compression, OtherBytesAreLeftAsTheyAre) {
  for (const char* text : {"", "a", "\x1f", "(id),y\n", "P*M", "task,y\na,1\n"}) {
    EXPECT_EQ(Unpack(text).value_or("failed"), text);
  }
}

}  // namespace
}  // namespace priorstream::replay
