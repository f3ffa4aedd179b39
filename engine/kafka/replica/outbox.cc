#include "kafka/replica/outbox.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"

namespace priorstream::kafka::replica {

std::size_t Batch::size() const {
  // What librdkafka holds for a message, roughly.
  constexpr std::size_t kMessageBytes = 128;
  std::size_t total = sizeof(Batch) + bytes.size() + outputs.size() * kMessageBytes;
  for (const auto& [offset, record] : dead_letters) total += kMessageBytes + record.bytes();
  return total;
}

absl::Status Batch::Send(const Topics& topics, std::int64_t begin, Writer& writer,
                         std::map<std::string, std::uint64_t>& rows) const {
  std::vector<std::uint64_t> counts(models.size());
  std::string_view rest = bytes;
  for (const Output& output : outputs) {
    const std::string_view key = rest.substr(0, output.key_bytes);
    const std::string_view value = rest.substr(output.key_bytes, output.value_bytes);
    rest.remove_prefix(key.size() + value.size());
    if (output.offset < begin) continue;
    const absl::AlphaNum offset(output.offset);
    const std::array<Header, 3> headers = {
        {{"priorstream-topic", topics.input.name},
         {"priorstream-partition", "0"},
         {"priorstream-offset", {offset.data(), offset.size()}}}};
    RETURN_IF_ERROR(writer.Send(topics.output, output.partition, key, value, headers));
    counts[output.model] += output.rows;
  }
  for (std::size_t i = 0; i < models.size(); ++i) rows[models[i]] += counts[i];
  for (const auto& [offset, record] : dead_letters) {
    if (offset >= begin) RETURN_IF_ERROR(writer.Send(record));
  }
  return absl::OkStatus();
}

void Outbox::Add(Batch batch) {
  const std::lock_guard lock(mutex_);
  bytes_ += batch.size();
  batches_.push_back(std::make_shared<const Batch>(std::move(batch)));
}

void Outbox::DropBefore(std::int64_t offset) {
  const std::lock_guard lock(mutex_);
  for (; !batches_.empty() && batches_.front()->end <= offset; batches_.pop_front()) {
    bytes_ -= batches_.front()->size();
  }
}

std::vector<std::shared_ptr<const Batch>> Outbox::First() const {
  constexpr std::size_t kTransactionBytes = std::size_t{16} << 20;
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Batch>> first;
  for (std::size_t bytes = 0; first.size() < batches_.size() && bytes < kTransactionBytes;) {
    bytes += first.emplace_back(batches_[first.size()])->size();
  }
  return first;
}

bool Outbox::full() const {
  constexpr std::size_t kMostBytes = std::size_t{128} << 20;
  const std::lock_guard lock(mutex_);
  return bytes_ >= kMostBytes;
}

}  // namespace priorstream::kafka::replica
