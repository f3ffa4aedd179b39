#include "replay/typed/formats.h"

#include <array>
#include <filesystem>
#include <fstream>

#include "replay/compression.h"

namespace priorstream::replay {
namespace {

// A table of text may have a first column named PAR1, but no control character follows that.
bool BeginsAsParquet(std::string_view head) {
  return head.size() > 4 && (head.starts_with("PAR1") || head.starts_with("PARE")) &&
         static_cast<unsigned char>(head[4]) < ' ' && head.find_first_of("\t\r\n", 4) != 4;
}

}  // namespace

bool BeginsAsParquetOrArrow(std::string_view head) {
  using namespace std::string_view_literals;
  return BeginsAsParquet(head) || head.starts_with("ARROW1\0"sv) || head.starts_with("FEA1\0"sv) ||
         head.starts_with("\xff\xff\xff\xff");
}

const char* TypedFormatOf(const std::string& path) {
  const auto has = [&](const char* extension) { return HasExtension(path, extension); };
  if (has(".parquet") || has(".pq")) return "parquet";
  if (has(".arrow") || has(".feather") || has(".ipc")) return "arrow";
  return has(".arrows") ? "arrows" : nullptr;
}

bool HasParquetParts(const std::string& directory) {
  namespace fs = std::filesystem;
  constexpr int kMostEntries = 1000;  // It may be anyone's home.
  std::error_code error;
  fs::recursive_directory_iterator entry(directory, error);
  for (int i = 0; i < kMostEntries && entry != fs::end(entry); ++i, entry.increment(error)) {
    if (!entry->is_regular_file(error)) continue;
    std::array<char, 8> head{};
    std::ifstream(entry->path(), std::ios::binary).read(head.data(), head.size());
    if (HasExtension(entry->path(), ".parquet") ||
        (head[4] != 0 && BeginsAsParquet({head.data(), head.size()})))
      return true;
  }
  return false;
}

}  // namespace priorstream::replay
