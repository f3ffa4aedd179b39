#include "replay/schedule.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "api/messages.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "replay/rows.h"

namespace priorstream::replay {
namespace {

struct Step {
  v1::Request request;
  Origin origin;
};

template <typename From, typename To>
void CopyTask(const From& from, To& to) {
  to.set_model(from.model());
  to.set_task(from.task());
  if (from.has_attributes()) *to.mutable_attributes() = from.attributes();
}

// Rows [begin, end) of a request of `count` rows, to learn or only to predict.
Step Learning(const Step& whole, int count, int begin, int end, Origin::Use use) {
  const v1::ObserveRequest& from = whole.request.observe();
  Step part{{}, {whole.origin.place, use}};
  v1::ObserveRequest& observe = ResetToObserve(part.request);
  CopyTask(from, observe);
  CopyRows(from.rows(), count, begin, end, *observe.mutable_rows());
  return part;
}

Step Predicting(const Step& whole, int count, int begin, int end) {
  Step part{{}, whole.origin};
  v1::PredictRequest& predict = *part.request.mutable_predict();
  if (whole.request.has_predict()) {
    CopyTask(whole.request.predict(), predict);
  } else {
    CopyTask(whole.request.observe(), predict);
  }
  CopyRows(RowsOf(whole.request), count, begin, end, *predict.mutable_rows());
  return part;
}

// Turns each request of a source into any number of others.
class Rewriter : public Source {
 public:
  Rewriter(Source& inner, int experts) : inner_(inner), experts_(experts) {}

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) final {
    while (ready_.empty() && !ended_) {
      ASSIGN_OR_RETURN(const bool more, inner_.Next(step_.request, step_.origin));
      ended_ = !more;
      if (more) {
        Rewrite(step_, RowCount(RowsOf(step_.request), experts_));
      } else {
        Finish();
      }
    }
    if (ready_.empty()) return false;
    request.Swap(&ready_.front().request);
    origin = ready_.front().origin;
    ready_.pop_front();
    return true;
  }

 protected:
  virtual void Rewrite(const Step& step, int count) = 0;
  virtual void Finish() {}

  int experts() const { return experts_; }
  void Emit(Step step) { ready_.push_back(std::move(step)); }

 private:
  Source& inner_;
  const int experts_;
  Step step_;
  std::deque<Step> ready_;
  bool ended_ = false;
};

class ShotsRewriter final : public Rewriter {
 public:
  ShotsRewriter(Source& inner, int experts, std::uint64_t shots)
      : Rewriter(inner, experts), shots_(shots) {}

 private:
  void Rewrite(const Step& step, int count) override {
    if (step.request.has_forget_task()) taken_.erase(step.request.forget_task().task());
    if (step.request.has_retract()) return RetractSingly(step);
    if (step.origin.use != Origin::Use::kScored || count == 0) return Emit(step);
    std::uint64_t& taken = taken_[step.request.observe().task()];
    const auto head = static_cast<int>(std::min<std::uint64_t>(count, shots_ - taken));
    taken += head;
    if (head > 0) Emit(Learning(step, count, 0, head, Origin::Use::kShown));
    if (head < count) Emit(Predicting(step, count, head, count));
  }

  // Only the task knows which of these rows were among its shots.
  void RetractSingly(const Step& whole) {
    const v1::RetractRequest& from = whole.request.retract();
    const int count = RowCount(from.rows(), experts());
    for (int i = 0; i < count; ++i) {
      Step part{{}, whole.origin};
      part.origin.may_miss = true;
      v1::RetractRequest& retract = *part.request.mutable_retract();
      retract.set_model(from.model());
      retract.set_task(from.task());
      CopyRows(from.rows(), count, i, i + 1, *retract.mutable_rows());
      Emit(std::move(part));
    }
  }

  const std::uint64_t shots_;
  std::unordered_map<std::string, std::uint64_t> taken_;
};

class DelayRewriter final : public Rewriter {
 public:
  DelayRewriter(Source& inner, int experts, Delay delay)
      : Rewriter(inner, experts), delay_(delay) {}

 private:
  void Rewrite(const Step& step, int count) override {
    // Such as `ForgetTask` or `Retract`, which may be about the rows that wait.
    if (step.origin.use == Origin::Use::kNone && !step.request.has_update_items()) Finish();
    if (count == 0) return Emit(step);
    const v1::Rows& rows = RowsOf(step.request);
    for (int i = 0; i < count; ++i) {
      const std::uint64_t now = Tick(rows, i);
      while (!late_.empty() && now >= Wait() && late_.begin()->first <= now - Wait()) Release();
      Emit(Predicting(step, count, i, i + 1));
      if (step.request.has_predict()) continue;
      late_.emplace(now, Learning(step, count, i, i + 1, Origin::Use::kNone));
    }
  }

  void Finish() override {
    while (!late_.empty()) Release();
  }

  // When row `i` comes. A stray time affects no other row's label.
  std::uint64_t Tick(const v1::Rows& rows, int i) {
    constexpr std::uint64_t kEpoch = std::uint64_t{1} << 63;  // Keeps the order of times.
    if (delay_.microseconds == 0) return ++clock_;
    if (i < rows.times_size()) clock_ = kEpoch + static_cast<std::uint64_t>(rows.times(i));
    return clock_;
  }

  std::uint64_t Wait() const {
    return delay_.microseconds == 0 ? delay_.rows + 1 : delay_.microseconds;
  }

  void Release() {
    Emit(std::move(late_.begin()->second));
    late_.erase(late_.begin());
  }

  const Delay delay_;
  std::uint64_t clock_ = 0;
  // By when the row came.
  std::multimap<std::uint64_t, Step> late_;
};

// Not a `Rewriter`, which would hold two requests for each row of a long one.
class RankingSource final : public Source {
 public:
  RankingSource(Source& inner, RankBoard& board) : inner_(inner), board_(board) {}

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override {
    if (!std::exchange(asked_, false)) {
      ASSIGN_OR_RETURN(const bool more, Advance());
      if (!more) return false;
      asked_ = count_ > 0 && board_.Ask(part_.request, request);
      origin = {part_.origin.place, Origin::Use::kNone};
      if (asked_) return true;
    }
    if (ModelOf(part_.request) == board_.model()) board_.Follow(part_.request);
    request.Swap(&part_.request);
    origin = part_.origin;
    return true;
  }

 private:
  // Puts the next scored row, or other request, in `part_`.
  absl::StatusOr<bool> Advance() {
    if (row_ >= count_) {
      ASSIGN_OR_RETURN(const bool more, inner_.Next(part_.request, part_.origin));
      if (!more) return false;
      const v1::Rows& rows = RowsOf(part_.request);
      const bool ranked =
          part_.origin.use == Origin::Use::kScored && rows.items_size() == RowCount(rows, 0);
      count_ = ranked ? rows.items_size() : 0;
      row_ = count_ > 1 ? 0 : count_;
      if (count_ <= 1) return true;
      std::swap(whole_, part_);
    }
    part_ = whole_.request.has_predict()
                ? Predicting(whole_, count_, row_, row_ + 1)
                : Learning(whole_, count_, row_, row_ + 1, Origin::Use::kScored);
    part_.origin.rows_left = count_ - ++row_;
    return true;
  }

  Source& inner_;
  RankBoard& board_;
  Step whole_;
  Step part_;
  // The ranked rows of the last request that was read, and how many of them have been taken.
  int count_ = 0;
  int row_ = 0;
  // The `Recommend` for `part_` has gone.
  bool asked_ = false;
};

class StartedSource final : public Source {
 public:
  StartedSource(Step first, Source& inner) : first_(std::move(first)), inner_(inner) {}

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override {
    if (std::exchange(started_, true)) return inner_.Next(request, origin);
    request.Swap(&first_.request);
    origin = first_.origin;
    return true;
  }

 private:
  Step first_;
  Source& inner_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Source> WithRanking(Source& inner, RankBoard& board) {
  return std::make_unique<RankingSource>(inner, board);
}

std::unique_ptr<Source> StartingWith(v1::Request request, const Origin& origin, Source& inner) {
  return std::make_unique<StartedSource>(Step{std::move(request), origin}, inner);
}

std::unique_ptr<Source> WithShots(Source& inner, int experts, std::uint64_t shots) {
  return std::make_unique<ShotsRewriter>(inner, experts, shots);
}

std::unique_ptr<Source> WithDelay(Source& inner, int experts, Delay delay) {
  return std::make_unique<DelayRewriter>(inner, experts, delay);
}

}  // namespace priorstream::replay
