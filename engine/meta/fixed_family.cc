#include <utility>

#include "meta/family.h"
#include "meta/stored.h"

namespace priorstream::meta {
namespace {

class FixedFamily final : public Family {
 public:
  FixedFamily(gibbs::Units units, gibbs::Prior prior)
      : units_(std::move(units)), prior_(std::move(prior)) {}

  bool learns() const override { return false; }
  FamilyPtr Fit(const gibbs::Units&, const Caches&, bool) const override { return Copy(); }
  FamilyPtr Step(const gibbs::Units&, const Increment&) const override { return Copy(); }

  const gibbs::Units& units() const override { return units_; }
  gibbs::Prior Mode() const override { return prior_; }
  gibbs::Prior Average() const override { return prior_; }
  gibbs::Prior Draw(gibbs::Random&) const override { return prior_; }
  std::vector<Matrix> MeanCovariances() const override { return {}; }

  void Save(state::Family& stored) const override {
    *stored.mutable_fixed() = Stored(units_, prior_);
  }
  FamilyPtr Load(const state::Family& stored) const override {
    return MakeFixedFamily(Restored(stored.fixed().units()), Restored(stored.fixed()));
  }

 private:
  FamilyPtr Copy() const { return MakeFixedFamily(units_, prior_); }

  gibbs::Units units_;
  gibbs::Prior prior_;
};

}  // namespace

FamilyPtr MakeFixedFamily(gibbs::Units units, gibbs::Prior prior) {
  return std::make_shared<FixedFamily>(std::move(units), std::move(prior));
}

}  // namespace priorstream::meta
