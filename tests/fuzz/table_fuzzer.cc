// The readers of delimited tables and JSON Lines, and what unpacks them. The first
// two bytes choose the options, and the rest is the file.

#include <algorithm>
#include <cmath>
#include <sstream>

#include "fuzz/fuzzer.h"
#include "priorstream/limits.h"
#include "replay/compression.h"
#include "replay/table/records.h"
#include "replay/table/table_source.h"
#include "replay/text.h"
#include "support/workload.h"

namespace priorstream::fuzz {
namespace {

replay::TableOptions ChosenOptions(unsigned char columns, unsigned char form) {
  replay::TableOptions options;
  if (columns & 1) options.item = "item";
  if (columns & 2) options.time = "time";
  if (columns & 4) options.categorical = {"c"};
  if (columns & 8) options.weight = "w";
  if (columns & 16) options.ignore = {"note"};
  if (columns & 32) options.task = "1";
  if (columns & 32) options.label = "2";
  if (columns & 64) options.columns = {"task", "y", "time"};
  if (columns & 128) options.tags = {"tags"};
  options.task_is_optional = (form & 128) != 0;
  if (form & 1) options.missing = form & 2 ? replay::Missing::kZero : replay::Missing::kSkip;
  if (form & 4) options.decimal = ',';
  if (form & 8) options.date_order = replay::DateOrder::kDayFirst;
  if (form & 16) options.time_units_per_second = 1000;
  if (form & 32) options.skip_rows = 1;
  return options;
}

void RequireOneLine(std::string_view message) {
  const auto control = [](char c) { return c >= 0 && c < ' '; };
  Require(!message.empty() && std::none_of(message.begin(), message.end(), control),
          "a message is one plain line: " + std::string(message));
}

void RequireWellFormed(const v1::ObserveRequest& observe, const v1::ModelOptions& model) {
  const v1::Rows& rows = observe.rows();
  const int count = rows.labels_size();
  Require(count > 0 && rows.features_size() == count * model.features_size(),
          "each row has each feature");
  Require(rows.shared_size() == count * model.shared().columns_size(),
          "each row has a cell for each shared column");
  for (const int size :
       {rows.weights_size(), rows.items_size(), rows.times_size(), rows.named_size()}) {
    Require(size == 0 || size == count, "a column has a value for each row");
  }
  for (const auto* column : {&rows.labels(), &rows.features(), &rows.weights()}) {
    for (const double value : *column) {
      Require(std::abs(value) <= limits::kMagnitude, "numbers are in range");
    }
  }
  std::string composed;
  Require(!observe.task().empty() && replay::Compose(observe.task(), composed),
          "a task's id is UTF-8 text");
}

struct TableReading {
  std::vector<std::string> requests;
  std::vector<std::string> warnings;
  absl::Status status;
  bool operator==(const TableReading&) const = default;
};

TableReading ReadTable(const std::string& file, const replay::TableOptions& options, bool piped) {
  TableReading reading;
  replay::Listeners listeners;
  listeners.on_warning = [&](const std::string& warning) {
    RequireOneLine(warning);
    reading.warnings.push_back(warning);
  };
  std::istringstream packed(file);
  replay::Unpacked in(packed);
  replay::TableInput input{in, false, {}};
  if (!piped) {
    input.read_again = [&](const auto& read) {
      std::istringstream packed_again(file);
      replay::Unpacked again(packed_again);
      read(again);
      return again.damage();
    };
  }
  const auto source = replay::OpenTable(input, options, {}, listeners);
  reading.status = source.status();
  v1::Request request;
  replay::Origin origin;
  for (std::uint64_t line = 0; reading.status.ok(); line = origin.place) {
    const absl::StatusOr<bool> more = (*source)->Next(request, origin);
    reading.status = more.status();
    if (!more.value_or(false)) break;
    Require(origin.place > line, "rows come in the file's order");
    RequireWellFormed(request.observe(), (*source)->options());
    reading.requests.push_back(test::Bytes(request));
  }
  if (!reading.status.ok()) RequireOneLine(std::string(reading.status.message()));
  Require(in.damage().ok() || !reading.status.ok(), "damage is an error");
  return reading;
}

std::string Compressed(const std::string& text, replay::Compression compression) {
  std::ostringstream out;
  replay::Packed packed(out, compression);
  packed << text;
  packed.Finish();
  return out.str();
}

using CellRows = std::vector<std::vector<std::string>>;

absl::StatusOr<CellRows> ReadCells(const std::string& text, const std::string& delimiter) {
  std::istringstream in(text);
  replay::LineReader lines(in);
  const auto records = replay::ReadDelimited(lines, delimiter);
  CellRows rows;
  absl::StatusOr<bool> more = records->Next();
  for (; more.value_or(false); more = records->Next()) {
    rows.emplace_back(records->cells().begin(), records->cells().end());
  }
  if (!more.ok()) return more.status();
  return rows;
}

// libcsv reads the same text with commas for tabs.
void CheckTabsAgainstCommas(std::string text) {
  std::erase_if(text, [](char c) { return c == '\v' || c == '\f'; });  // libcsv keeps these.
  std::replace(text.begin(), text.end(), ',', '\t');
  const absl::StatusOr<CellRows> tabbed = ReadCells(text, "\t");
  Require(tabbed.ok() || text.size() > replay::kMostColumns / 2, "no quote between tabs is wrong");
  std::replace(text.begin(), text.end(), '\t', ',');
  absl::StatusOr<CellRows> expected = ReadCells(text, ",");
  if (!tabbed.ok()) return;
  const auto spans_rows = [](const std::string& cell, const char* breaks) {
    return cell.find('\t') != std::string::npos && cell.find_first_of(breaks) != std::string::npos;
  };
  for (const auto& row : *tabbed) {
    for (const std::string& cell : row) Require(!spans_rows(cell, "\n"), "no cell takes in rows");
  }
  if (!expected.ok()) return;
  for (auto& row : *expected) {
    for (std::string& cell : row) {
      std::replace(cell.begin(), cell.end(), ',', '\t');
      if (spans_rows(cell, "\r\n")) return;
    }
  }
  Require(*tabbed == *expected, "whole quoted cells mean what they do in CSV");
}

}  // namespace

void TryInput(std::string_view input) {
  if (input.size() < 2) return;
  const auto form = static_cast<unsigned char>(input[1]);
  const replay::TableOptions options = ChosenOptions(input[0], form);
  const std::string file(input.substr(2));
  const TableReading reading = ReadTable(file, options, /*piped=*/false);
  CheckTabsAgainstCommas(file);

  // It may be compressed already, and is unpacked only once.
  if (file.starts_with('\x1f') || file.starts_with('(') || file.find("*M") == 1) return;

  const auto compression = form & 64 ? replay::Compression::kZstd : replay::Compression::kGzip;
  const std::size_t middle = file.size() / 2;
  const std::string first = Compressed(file.substr(0, middle), compression);
  const std::string second = Compressed(file.substr(middle), compression);
  Require(ReadTable(first + second, options, /*piped=*/true) == reading,
          "a table is the same when it is piped in, compressed in two parts");
  const std::size_t kept = 1 + (file.size() * 31 + form) % (second.size() - 1);
  Require(!ReadTable(first + second.substr(0, kept), options, /*piped=*/true).status.ok(),
          "compressed data that is cut short is refused");
}

std::vector<std::string> Seeds() {
  const std::string log =
      "task,y,item,time,c,x\nann,1.5,i1,2024-03-14T09:30:00Z,fr,\"1,234.5\"\n"
      "\"b,\"\"o\"\"\nb\",2,1.2345E+15,1710408600,de,true\n";
  const auto seed = [](char columns, char form, const std::string& file) {
    Require(ReadTable(file, ChosenOptions(columns, form), false).requests.size() == 2,
            "a seed is a table of two tasks: " + file);
    return std::string{columns, form} + file;
  };
  return {
      seed(7, 0, log),
      seed(7, 64, Compressed(log, replay::Compression::kGzip)),
      seed(7, 0, Compressed(log, replay::Compression::kZstd)),
      seed(1, 64, "task\ty\titem\n\"Weird\" Science\t1\t\"open\n\"a\tb\"\t2\t\"c\nd\"\n"),
      seed(10, 1,
           "Title\r\n\r\ntask;y;time;w\r\na;1,5;01.02.2024;1\r\nc;;;\r\nb;2;14.02.2024;2\r\n"),
      seed(22, 64,
           "{\"task\":1,\"y\":2,\"time\":\"14 Mar 2024 9:30 PM\",\"v\":[1,{\"a\":2}]}\n"
           "{\"task\":\"b\",\"y\":true,\"time\":5,\"c\":\"fr\",\"note\":{\"a\":null}}\n"),
      seed(32, 0, "1::1193::5::978300760\n2::661::3::978302109\n"),
      seed(66, 8, "a|1|01/02/24\nb|2|02/02/24 10:00\n"),
      seed('\x80', '\x80', "task,y,tags,c\na,1,x|y,fr\nb,2,,NA\n"),
      seed(0, '\x80',
           "{\"task\":1,\"y\":2,\"v\":[\"a\",null,3]}\n{\"task\":2,\"y\":1,\"v\":\"b\"}\n"),
      seed(0, 64, "task    y   x\n\"a b\" 1 2\nb      -2   1e3\n"),
  };
}

}  // namespace priorstream::fuzz
