#ifndef PRIORSTREAM_REPLAY_TYPED_FORMATS_H_
#define PRIORSTREAM_REPLAY_TYPED_FORMATS_H_

#include <string>
#include <string_view>

// Telling Parquet and Arrow from other files.
namespace priorstream::replay {

// By a file's first 8 bytes.
bool BeginsAsParquetOrArrow(std::string_view head);

// By a name's ending: "parquet", "arrow" for a file, "arrows" for a stream, or else null.
const char* TypedFormatOf(const std::string& path);

// Whether there are Parquet files in or below the directory.
bool HasParquetParts(const std::string& directory);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TYPED_FORMATS_H_
