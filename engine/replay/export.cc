#include "replay/export.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/status_macros.h"
#include "replay/compression.h"
#include "replay/recording.h"
#include "replay/rows.h"
#include "replay/table_writer.h"
#include "replay/text.h"
#include "replay/typed/formats.h"

namespace priorstream::replay {
namespace {

void AddNames(const v1::NamedFeatures& named, TableShape& shape) {
  for (const auto& number : named.numbers()) shape.numbers.insert(number.first);
  for (const auto& category : named.categories()) shape.categories.insert(category.first);
  for (const auto& list : named.lists()) {
    shape.categories.insert(list.first);
    shape.lists.insert(list.first);
    for (const std::string& value : list.second.values()) {
      if (value.find('|') != std::string::npos) shape.barred_list = list.first;
    }
  }
}

class RowWriter {
 public:
  RowWriter(const v1::ModelOptions& options, TableShape shape, TableWriter& table)
      : experts_(options.loss().experts().names_size()),
        dense_(experts_ > 0 ? options.loss().experts().names() : options.features()),
        labels_(HasLabels(options.loss())),
        items_(HasItems(options)),
        shape_(std::move(shape)),
        table_(table) {
    for (const std::string& name : dense_) shape_.numbers.erase(name);
    for (const std::string& name : options.shared().columns()) {
      shape_.categories.insert(name);
      shared_.emplace(name, shared_.size());
    }
    // Without the column, it is read back as one task.
    shape_.tasks = shape_.tasks || shared_.empty() || shape_.categories.contains("task");
  }

  // A feature keeps its name, so the other columns give way.
  void AddHeader() const {
    using Type = TableWriter::Type;
    std::vector<std::string> features(dense_.begin(), dense_.end());
    features.insert(features.end(), shape_.numbers.begin(), shape_.numbers.end());
    const auto add_role = [&](bool present, std::string name, Type type) {
      while (std::ranges::count(features, name) > 0 || shape_.categories.contains(name))
        name += '_';
      if (present) table_.Column(name, type);
    };
    add_role(shape_.tasks, "task", Type::kText);
    add_role(labels_, "y", Type::kNumber);
    add_role(items_, "item", Type::kText);
    add_role(shape_.times, "time", Type::kTime);
    add_role(shape_.weights, "weight", Type::kNumber);
    add_role(shape_.offsets, "offset", Type::kNumber);
    for (const std::string& name : features) table_.Column(name, Type::kNumber);
    for (const std::string& name : shape_.categories) {
      table_.Column(name, shape_.lists.contains(name) ? Type::kTags : Type::kText);
    }
  }

  absl::StatusOr<int> AddRows(const v1::ObserveRequest& observe) {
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
      if (shape_.tasks) table_.Text(observe.task());
      AddRoles(rows, i);
      const v1::NamedFeatures& named = i < rows.named_size() ? rows.named(i) : none;
      const auto by_name = [&](auto& name) {
        return Lookup(named, name) + Lookup(attributes, name);
      };
      for (int j = 0; j < dense_.size(); ++j) {
        table_.Number((dense.empty() ? 0 : dense[i * dense_.size() + j]) + by_name(dense_[j]));
      }
      for (const std::string& name : shape_.numbers) table_.Number(by_name(name));
      for (const std::string& name : shape_.categories) {
        values_.clear();
        if (const auto at = shared_.find(name); at != shared_.end() && !rows.shared().empty()) {
          const std::string& value = rows.shared(i * static_cast<int>(shared_.size()) + at->second);
          if (!value.empty()) values_.emplace_back(value);
        }
        FindValues(named, name);
        if (values_.empty()) FindValues(attributes, name);
        table_.Tags(values_);
      }
      RETURN_IF_ERROR(table_.EndRow());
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

  void AddRoles(const v1::Rows& rows, int i) const {
    if (labels_) table_.Number(i < rows.labels_size() ? rows.labels(i) : NAN);
    if (items_) i < rows.items_size() ? table_.Text(rows.items(i)) : table_.Gap();
    if (shape_.times) i < rows.times_size() ? table_.Time(rows.times(i)) : table_.Gap();
    if (shape_.weights) table_.Number(i < rows.weights_size() ? rows.weights(i) : 1);
    if (shape_.offsets) table_.Number(i < rows.offsets_size() ? rows.offsets(i) : 0);
  }

  const int experts_;
  const google::protobuf::RepeatedPtrField<std::string>& dense_;
  const bool labels_;
  const bool items_;
  TableShape shape_;
  TableWriter& table_;
  // The place of each in a row of `Rows.shared`.
  std::unordered_map<std::string, int> shared_;
  std::vector<std::string_view> values_;
  // A task keeps its attributes from request to request.
  std::unordered_map<std::string, v1::NamedFeatures> attributes_;
};

}  // namespace

absl::Status CheckExportName(const std::string& path) {
  const auto has = [&](const char* extension) { return HasExtension(path, extension); };
  const bool bare = !std::filesystem::path(UnpackedName(path)).has_extension();
  if (bare || has(".pb") || has(".csv") || has(".tsv") || has(".txt") ||
      TypedFormatOf(path) != nullptr)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "cannot write " + Printable(path) +
      ": end its name in .pb, .csv or .tsv, with .gz or .zst after that to compress it, or in "
      ".parquet, .arrow or .arrows");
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
                                         Source& source, OutputFile& file) {
  TableWriter table(file);
  RowWriter writer(options, shape, table);
  writer.AddHeader();
  std::uint64_t rows = 0;
  v1::Request request;
  Origin origin;
  while (true) {
    ASSIGN_OR_RETURN(const bool more, source.Next(request, origin));
    if (!more) break;
    if (origin.use != Origin::Use::kScored) continue;
    ASSIGN_OR_RETURN(const int added, writer.AddRows(request.observe()));
    rows += added;
  }
  RETURN_IF_ERROR(table.Finish());
  return rows;
}

}  // namespace priorstream::replay
