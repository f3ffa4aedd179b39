#ifndef PRIORSTREAM_REQUESTS_H_
#define PRIORSTREAM_REQUESTS_H_

#include <Eigen/Core>
#include <cstdint>
#include <string>
#include <utility>

#include "priorstream/v1/service.pb.h"

// Requests from Eigen matrices, and replies as Eigen vectors. `x` has a row for
// each example and the columns of ModelOptions.features, without the intercept.
// The helpers check nothing: the service does. Set any other field on the result.
namespace priorstream {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Overwrites `field` with `values`, row by row.
template <class Values>
void Assign(const Eigen::DenseBase<Values>& values,
            google::protobuf::RepeatedField<double>* field) {
  field->Resize(static_cast<int>(values.size()), 0.0);
  Eigen::Map<RowMajorMatrix>(field->mutable_data(), values.rows(), values.cols()) = values;
}

// A view of a field, such as `predictions.mean()`. The message must outlive it.
inline Eigen::Map<const Eigen::VectorXd> AsVector(
    const google::protobuf::RepeatedField<double>& field) {
  return {field.data(), field.size()};
}

// A view of a row-major field, such as `posterior.covariance()`, as whole rows.
inline Eigen::Map<const RowMajorMatrix> AsMatrix(
    const google::protobuf::RepeatedField<double>& field, Eigen::Index columns) {
  return {field.data(), columns > 0 ? field.size() / columns : 0, columns};
}

template <class X>
v1::Rows MakeRows(const Eigen::DenseBase<X>& x) {
  v1::Rows rows;
  rows.set_count(static_cast<std::uint32_t>(x.rows()));
  Assign(x, rows.mutable_features());
  return rows;
}

template <class X, class Y>
v1::Rows MakeRows(const Eigen::DenseBase<X>& x, const Eigen::DenseBase<Y>& y) {
  v1::Rows rows = MakeRows(x);
  Assign(y, rows.mutable_labels());
  return rows;
}

template <class X, class Y>
v1::ObserveRequest MakeObserve(std::string model, std::string task, const Eigen::DenseBase<X>& x,
                               const Eigen::DenseBase<Y>& y) {
  v1::ObserveRequest request;
  request.set_model(std::move(model));
  request.set_task(std::move(task));
  *request.mutable_rows() = MakeRows(x, y);
  return request;
}

template <class X>
v1::PredictRequest MakePredict(std::string model, std::string task, const Eigen::DenseBase<X>& x) {
  v1::PredictRequest request;
  request.set_model(std::move(model));
  request.set_task(std::move(task));
  *request.mutable_rows() = MakeRows(x);
  return request;
}

// The best `k` of the rows of `x`, or all of them for 0.
template <class X>
v1::RankRequest MakeRank(std::string model, std::string task, const Eigen::DenseBase<X>& x,
                         std::uint32_t k = 0) {
  v1::RankRequest request;
  request.set_model(std::move(model));
  request.set_task(std::move(task));
  *request.mutable_candidates() = MakeRows(x);
  request.set_k(k);
  return request;
}

}  // namespace priorstream

#endif  // PRIORSTREAM_REQUESTS_H_
