#include "meta/stored.h"

namespace priorstream::meta {

state::Matrix Stored(const gibbs::Matrix& matrix) {
  state::Matrix stored;
  stored.set_rows(matrix.rows());
  stored.mutable_values()->Assign(matrix.data(), matrix.data() + matrix.size());
  return stored;
}

gibbs::Matrix Restored(const state::Matrix& stored) {
  const gibbs::Index rows = stored.rows();
  return gibbs::Matrix::Map(stored.values().data(), rows,
                            rows > 0 ? stored.values_size() / rows : 1);
}

state::Units Stored(const gibbs::Units& units) {
  state::Units stored;
  *stored.mutable_center() = Stored(units.center);
  *stored.mutable_scale() = Stored(units.scale);
  return stored;
}

gibbs::Units Restored(const state::Units& stored) {
  return {Restored(stored.center()), Restored(stored.scale())};
}

state::Prior Stored(const gibbs::Units& units, const gibbs::Prior& prior) {
  state::Prior stored;
  *stored.mutable_units() = Stored(units);
  stored.set_noise(prior.noise);
  for (const gibbs::Component& component : prior.components) {
    state::Prior::Component& to = *stored.add_components();
    to.set_weight(component.weight);
    *to.mutable_mean() = Stored(component.mean);
    *to.mutable_covariance() = Stored(component.covariance);
  }
  return stored;
}

gibbs::Prior Restored(const state::Prior& stored) {
  gibbs::Prior prior{{}, stored.noise()};
  for (const state::Prior::Component& from : stored.components()) {
    prior.components.push_back({from.weight(), Restored(from.mean()), Restored(from.covariance())});
  }
  return prior;
}

state::Estimate Stored(const Estimate& estimate) {
  state::Estimate stored;
  stored.set_noise(estimate.noise);
  stored.set_count(estimate.count);
  stored.set_weight(estimate.weight);
  stored.set_breadth(estimate.breadth);
  for (const ComponentEstimate& component : estimate.components) {
    state::Estimate::Component& to = *stored.add_components();
    *to.mutable_mean() = Stored(component.mean);
    *to.mutable_covariance() = Stored(component.covariance);
    *to.mutable_iterate() = Stored(component.iterate);
    *to.mutable_information() = Stored(component.information);
    *to.mutable_squares() = Stored(component.squares);
    to.set_tasks(component.tasks);
  }
  return stored;
}

Estimate Restored(const state::Estimate& stored) {
  Estimate estimate{{}, stored.noise(), stored.count(), stored.weight(), stored.breadth()};
  for (const state::Estimate::Component& from : stored.components()) {
    estimate.components.push_back({Restored(from.mean()), Restored(from.covariance()),
                                   Restored(from.iterate()), Restored(from.information()),
                                   Restored(from.squares()), from.tasks()});
  }
  return estimate;
}

}  // namespace priorstream::meta
