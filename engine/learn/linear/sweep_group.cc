// The sweep in a group of workers.

#include "learn/factors/state.pb.h"
#include "learn/group/outbox.h"
#include "learn/linear/sweep.h"

namespace priorstream::learn::linear {
namespace {

// The roster's places begin at 1. This has five numbers, and then the places that are due.
constexpr std::uint64_t kRoundPage = 0;
constexpr std::size_t kRoundHead = 5;

}  // namespace

void NoteItem(std::uint32_t item, std::int64_t rows, const SharedTable::Message& message,
              const factors::Factors::Proof& proof, const SharedTable& items) {
  thread_local exchange::Note note;
  exchange::Note::Item& told = *note.mutable_item();
  told.set_item(item);
  told.set_rows(rows);
  told.set_precision(message.precision);
  told.set_pull(message.pull);
  told.set_agreement(proof.agreement);
  told.set_energy(proof.energy);
  items.outbox()->Send(note);
}

absl::Status Sweep::LoadRound(const Pages& pages, std::uint64_t rows) {
  if (!factors_) return absl::OkStatus();
  TaskRecord page;
  if (absl::Status status = pages.ReadPage({}, kRoundPage, page); !status.ok()) return status;
  page.resize(std::max(page.size(), kRoundHead));
  roster_ = {static_cast<std::uint64_t>(page[0]), static_cast<std::uint64_t>(page[1])};
  last_place_ = static_cast<std::uint64_t>(page[2]);
  debt_ = page[3];
  shift_ = static_cast<std::uint64_t>(page[4]) - rows;
  due_.assign(page.begin() + kRoundHead, page.end());
  return absl::OkStatus();
}

void Sweep::SaveRound(Host& host, std::uint64_t rows) const {
  if (!factors_) return;
  TaskRecord page = {static_cast<double>(roster_.places), static_cast<double>(roster_.vacant),
                     static_cast<double>(last_place_), debt_,
                     static_cast<double>((rows + shift_) % kSliceRows)};
  page.insert(page.end(), due_.begin(), due_.end());
  host.WritePage({}, kRoundPage, page);
}

bool Sweep::Fits(const exchange::Note& note) const {
  return note.has_telling() ? factors_ && factors_->Fits(note, items_)
                            : note.has_update() || note.item().item() < items_.size();
}

void Sweep::Hear(const Snapshot& snapshot, const exchange::Note& note, Host& host) {
  if (note.has_telling()) return factors_->Hear(note, items_);
  if (note.has_update()) {
    v1::UpdateItemsReply reply;
    return Describe(snapshot, note.update(), host, reply);
  }
  const exchange::Note::Item& told = note.item();
  SharedTable::Entry& item = items_.At(told.item());
  if (told.rows() < 0) {
    const std::uint64_t rows = 0 - static_cast<std::uint64_t>(told.rows());
    return Discount(static_cast<std::int32_t>(told.item()), std::min(rows, item.rows));
  }
  items_.Edit(item, [&](SharedTable::Entry& entry) { entry.rows += told.rows(); });
  if (factors_) factors_->Note({told.agreement(), told.energy()});
  if (++overheard_ % kSliceRows == 0) VisitItems(snapshot, kItemsInASlice, host);
}

bool Sweep::Adopt(const factors::state::Sweep& stored) {
  if (!factors_) return true;
  const std::uint64_t generation = factors_->generation();
  if (!factors_->Load(stored.factors())) return false;
  if (factors_->generation() != generation) BlankItems();
  return true;
}

}  // namespace priorstream::learn::linear
