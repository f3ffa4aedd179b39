#include "replay/export.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "api/defaults.h"
#include "api/status_macros.h"
#include "replay/compression.h"
#include "replay/recording.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

void AddNames(const v1::NamedFeatures& named, TableShape& shape) {
  for (const auto& number : named.numbers()) shape.numbers.insert(number.first);
  for (const auto& category : named.categories()) shape.categories.insert(category.first);
  for (const auto& list : named.lists()) {
    shape.categories.insert(list.first);
    for (const std::string& value : list.second.values()) {
      if (value.find('|') != std::string::npos) shape.barred_list = list.first;
    }
  }
}

class TableWriter {
 public:
  TableWriter(const v1::ModelOptions& options, TableShape shape, char delimiter)
      : experts_(options.loss().experts().names_size()),
        dense_(experts_ > 0 ? options.loss().experts().names() : options.features()),
        labels_(HasLabels(options.loss())),
        items_(HasItems(options)),
        shape_(std::move(shape)),
        delimiter_(delimiter) {
    for (const std::string& name : dense_) shape_.numbers.erase(name);
    for (const std::string& name : options.shared().columns()) {
      shape_.categories.insert(name);
      shared_.emplace(name, shared_.size());
    }
    // Without the column, it is read back as one task.
    shape_.tasks = shape_.tasks || shared_.empty() || shape_.categories.contains("task");
  }

  // A feature keeps its name, so the other columns give way.
  void AddHeader(std::string& text) const {
    std::vector<std::string> features(dense_.begin(), dense_.end());
    features.insert(features.end(), shape_.numbers.begin(), shape_.numbers.end());
    features.insert(features.end(), shape_.categories.begin(), shape_.categories.end());
    const std::vector<std::pair<std::string, bool>> roles = {
        {"task", shape_.tasks},     {"y", labels_},
        {"item", items_},           {"time", shape_.times},
        {"weight", shape_.weights}, {"offset", shape_.offsets}};
    for (auto [name, present] : roles) {
      while (std::find(features.begin(), features.end(), name) != features.end()) name += '_';
      if (present) text += name + delimiter_;
    }
    for (const std::string& name : features) AddText(name, text);
    text.back() = '\n';
  }

  absl::StatusOr<int> AddRows(const v1::ObserveRequest& observe, std::string& text) {
    const v1::Rows& rows = observe.rows();
    const int count = RowCount(rows, experts_);
    const auto& dense = experts_ > 0 ? rows.losses() : rows.features();
    if ((!dense.empty() && dense.size() != std::int64_t{count} * dense_.size()) ||
        (!rows.shared().empty() && rows.shared_size() != count * std::ssize(shared_))) {
      return absl::InvalidArgumentError("the rows of task " + Show(observe.task()) +
                                        " do not fit their model");
    }
    if (observe.has_attributes()) attributes_[observe.task()] = observe.attributes();
    const auto kept = attributes_.find(observe.task());
    const v1::NamedFeatures& none = v1::NamedFeatures::default_instance();
    const v1::NamedFeatures& attributes = kept == attributes_.end() ? none : kept->second;
    for (int i = 0; i < count; ++i) {
      if (shape_.tasks) AddText(observe.task(), text);
      AddRoles(rows, i, text);
      const v1::NamedFeatures& named = i < rows.named_size() ? rows.named(i) : none;
      const auto by_name = [&](auto& name) {
        return Lookup(named, name) + Lookup(attributes, name);
      };
      for (int j = 0; j < dense_.size(); ++j) {
        AddNumber((dense.empty() ? 0 : dense[i * dense_.size() + j]) + by_name(dense_[j]), text);
      }
      for (const std::string& name : shape_.numbers) AddNumber(by_name(name), text);
      for (const std::string& name : shape_.categories) {
        values_.clear();
        if (const auto at = shared_.find(name); at != shared_.end() && !rows.shared().empty()) {
          const std::string& value = rows.shared(i * static_cast<int>(shared_.size()) + at->second);
          if (!value.empty()) values_.emplace_back(value);
        }
        FindValues(named, name);
        if (values_.empty()) FindValues(attributes, name);
        AddText(absl::StrJoin(values_, "|"), text);
      }
      text.back() = '\n';
    }
    return count;
  }

 private:
  static double Lookup(const v1::NamedFeatures& named, const std::string& name) {
    return !named.numbers().empty() && named.numbers().contains(name) ? named.numbers().at(name)
                                                                      : 0;
  }

  void FindValues(const v1::NamedFeatures& named, const std::string& name) {
    if (named.categories().contains(name)) values_.emplace_back(named.categories().at(name));
    if (!named.lists().contains(name)) return;
    const auto& list = named.lists().at(name).values();
    values_.insert(values_.end(), list.begin(), list.end());
  }

  void AddRoles(const v1::Rows& rows, int i, std::string& text) const {
    if (labels_) AddNumber(i < rows.labels_size() ? rows.labels(i) : NAN, text);
    if (items_) AddText(i < rows.items_size() ? rows.items(i) : "", text);
    if (shape_.times) {
      if (i < rows.times_size()) {
        text += absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMicros(rows.times(i)),
                                 absl::UTCTimeZone());
      }
      text += delimiter_;
    }
    if (shape_.weights) AddNumber(i < rows.weights_size() ? rows.weights(i) : 1, text);
    if (shape_.offsets) AddNumber(i < rows.offsets_size() ? rows.offsets(i) : 0, text);
  }

  void AddNumber(double value, std::string& text) const {
    AppendNumber(value, text);
    text += delimiter_;
  }
  void AddText(std::string_view value, std::string& text) const {
    AppendCell(value, text);
    text += delimiter_;
  }

  const int experts_;
  const google::protobuf::RepeatedPtrField<std::string>& dense_;
  const bool labels_;
  const bool items_;
  TableShape shape_;
  const char delimiter_;
  // The place of each in a row of `Rows.shared`.
  std::unordered_map<std::string, int> shared_;
  std::vector<absl::string_view> values_;
  // A task keeps its attributes from request to request.
  std::unordered_map<std::string, v1::NamedFeatures> attributes_;
};

}  // namespace

absl::Status CheckExportName(const std::string& path) {
  const auto has = [&](const char* extension) { return HasExtension(path, extension); };
  const bool bare = !std::filesystem::path(UnpackedName(path)).has_extension();
  if (bare || has(".pb") || has(".csv") || has(".tsv") || has(".txt")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "cannot write " + Printable(path) +
      ": end its name in .pb, .csv or .tsv, with .gz or .zst after that to compress it");
}

absl::StatusOr<std::uint64_t> WriteRecording(const std::string& model,
                                             const v1::ModelOptions& options, Source& source,
                                             OutputFile& file) {
  RecordingWriter writer(file.stream());
  v1::Request request;
  request.mutable_create_model()->set_model(model);
  *request.mutable_create_model()->mutable_options() = options;
  FillNewDefaults(*request.mutable_create_model()->mutable_options());
  std::uint64_t rows = 0;
  Origin origin;
  for (bool more = true; more;) {
    RETURN_IF_ERROR(writer.Append(request));
    RETURN_IF_ERROR(file.status());
    rows += RowCount(RowsOf(request), options.loss().experts().names_size());
    ASSIGN_OR_RETURN(more, source.Next(request, origin));
  }
  writer.Finish();
  return rows;
}

absl::StatusOr<std::uint64_t> SalvageRecording(std::istream& in, OutputFile& file,
                                               absl::Status& damage) {
  RecordingReader reader(in);
  RecordingWriter writer(file.stream());
  v1::Request request;
  std::uint64_t requests = 0;
  absl::StatusOr<bool> more = reader.Next(request);
  for (; more.value_or(false); more = reader.Next(request), ++requests) {
    RETURN_IF_ERROR(writer.Append(request));
  }
  damage = more.status();
  if (!damage.ok() && !absl::IsDataLoss(damage) && !in.bad()) return damage;
  if (requests == 0) return absl::DataLossError("there is no whole request to salvage");
  writer.Finish();
  return requests;
}

absl::StatusOr<TableShape> FindShape(Source& source) {
  TableShape shape;
  v1::Request request;
  Origin origin;
  while (true) {
    ASSIGN_OR_RETURN(const bool more, source.Next(request, origin));
    if (!more) return shape;
    if (origin.use != Origin::Use::kScored) {
      ++shape.other_changes;
      continue;
    }
    const v1::Rows& rows = request.observe().rows();
    shape.tasks = shape.tasks || request.observe().task() != kOnlyTask;
    shape.weights = shape.weights || !rows.weights().empty();
    shape.offsets = shape.offsets || !rows.offsets().empty();
    shape.times = shape.times || !rows.times().empty();
    AddNames(request.observe().attributes(), shape);
    for (const v1::NamedFeatures& named : rows.named()) AddNames(named, shape);
  }
}

absl::StatusOr<std::uint64_t> WriteTable(const v1::ModelOptions& options, const TableShape& shape,
                                         char delimiter, Source& source, OutputFile& file) {
  TableWriter writer(options, shape, delimiter);
  std::string text;
  writer.AddHeader(text);
  std::uint64_t rows = 0;
  v1::Request request;
  Origin origin;
  while (true) {
    file.stream() << text;
    text.clear();
    RETURN_IF_ERROR(file.status());
    ASSIGN_OR_RETURN(const bool more, source.Next(request, origin));
    if (!more) return rows;
    if (origin.use != Origin::Use::kScored) continue;
    ASSIGN_OR_RETURN(const int added, writer.AddRows(request.observe(), text));
    rows += added;
  }
}

}  // namespace priorstream::replay
