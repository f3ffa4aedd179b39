// The factors against the equations of variational matrix factorisation, in doubles.
#include "learn/factors/factors.h"

#include <cmath>
#include <string>
#include <vector>

#include "gibbs/algebra.h"
#include "gibbs/random.h"
#include "gtest/gtest.h"

namespace priorstream::learn::factors {
namespace {

using gibbs::Matrix;
using gibbs::Vector;

Vector VectorOf(const float* values, int size) {
  return Eigen::VectorXf::Map(values, size).cast<double>();
}
Matrix MatrixOf(const float* values, int size) {
  return Eigen::MatrixXf::Map(values, size, size).cast<double>();
}

v1::Factors Counted(int count) {
  v1::Factors options;
  options.set_count(count);
  return options;
}

// Every task has every item once, and the clues have rank 2.
class Factorisation : public testing::TestWithParam<int> {
 protected:
  static constexpr int kTasks = 24;
  static constexpr int kItems = 16;
  static constexpr double kSd = 1;

  Factorisation() : factors_(Counted(GetParam())), width_(factors_.width()) {
    gibbs::Random random({7});
    const auto draw = [&] { return random.Normal(); };
    truth_ = 2 * gibbs::Multiply(Matrix::NullaryExpr(kTasks, 2, draw),
                                 Matrix::NullaryExpr(2, kItems, draw));
    for (int item = 0; item < kItems; ++item) {
      items_.Insert(SharedTable::Key(std::to_string(item))).rows = kTasks;
      for (int task = 0; task < kTasks; ++task) {
        const auto residual = static_cast<float>(truth_(task, item) + kSd * draw());
        lessons_[task].push_back({static_cast<std::uint32_t>(item), {residual, kSd}});
      }
    }
    for (int round = 0; round < 40; ++round) {
      factors_.Step({kSd * kSd, kTasks * kItems, kTasks, kItems});
      for (int task = 0; task < kTasks; ++task) {
        factors_.Revisit(lessons_[task], items_, tastes_[task], told_[task]);
      }
    }
  }

  ConstEmbedding Item(int item) const { return ConstEmbedding(items_.At(item).state); }

  // Each item has the sum of what tasks from `first` on have last told it, and solves that.
  void ExpectSumsOf(int first, double tolerance) const {
    for (int item = 0; item < kItems; ++item) {
      Matrix precision = Matrix::Zero(width_, width_);
      Vector pull = Vector::Zero(width_);
      for (int task = first; task < kTasks; ++task) {
        const Moments& told = told_[task].moments;
        precision += MatrixOf(told.matrix(), width_) / (kSd * kSd);
        pull += VectorOf(told.mean(), width_) * lessons_[task][item].clue.residual / (kSd * kSd);
      }
      EXPECT_LT((MatrixOf(Item(item).precision(), width_) - precision).norm(),
                1e-4 * precision.norm());
      EXPECT_LT((VectorOf(Item(item).pull(), width_) - pull).norm(), 1e-4 * precision.norm());
      for (int a = 0; a < width_; ++a) {
        const double variance = factors_.variances()[a];
        // A coordinate without variance is held where it is.
        const double stiffness = variance > 0 ? 1 / variance : 1e12;
        precision(a, a) += stiffness;
        if (a == kTaskCoordinate) pull[a] += stiffness * kLevelScale;
        EXPECT_NEAR(Item(item).variance()[a], 1 / precision(a, a), 1e-5);
      }
      const Vector mean = gibbs::Solve(precision, pull);
      EXPECT_LT((VectorOf(Item(item).mean(), width_) - mean).norm(), tolerance) << item;
    }
  }

  Factors factors_;
  const int width_;
  SharedTable items_;
  Matrix truth_;
  std::vector<std::vector<Lesson>> lessons_{kTasks};
  std::vector<Tastes> tastes_{kTasks};
  std::vector<Told> told_{kTasks};
};

TEST_P(Factorisation, FindsTheRankAndComesCloserToTheTruthThanTheCluesAre) {
  EXPECT_EQ(factors_.alive(), 2);
  double squares = 0;
  for (int task = 0; task < kTasks; ++task) {
    for (int item = 0; item < kItems; ++item) {
      const double fit =
          VectorOf(tastes_[task].posterior.mean(), width_).dot(VectorOf(Item(item).mean(), width_));
      squares += std::pow(fit - truth_(task, item), 2);
    }
  }
  // A fit of 2 (24 + 16 - 2) numbers keeps a fifth of the noise, and the corrections a tenth.
  EXPECT_LT(squares / (kTasks * kItems), 0.35 * kSd * kSd);
}

TEST_P(Factorisation, ATaskIsSolvedGivenItsItemsMeansAndVariances) {
  Matrix precision = Matrix::Identity(width_, width_);
  Vector pull = Vector::Zero(width_);
  precision(kItemCoordinate, kItemCoordinate) = pull[kItemCoordinate] = 1e12;
  for (const Lesson& lesson : lessons_[0]) {
    const ConstEmbedding item = Item(static_cast<int>(lesson.item));
    const Vector mean = VectorOf(item.mean(), width_);
    precision += gibbs::Multiply(mean, mean.transpose()) / (kSd * kSd);
    precision.diagonal() += VectorOf(item.variance(), width_) / (kSd * kSd);
    pull += mean * lesson.clue.residual / (kSd * kSd);
  }
  factors_.Revisit(lessons_[0], items_, tastes_[0], told_[0]);
  const Moments& found = tastes_[0].posterior;
  EXPECT_LT((VectorOf(found.mean(), width_) - gibbs::Solve(precision, pull)).norm(), 1e-4);
  EXPECT_LT(
      (MatrixOf(found.matrix(), width_) - gibbs::Solve(precision, Matrix::Identity(width_, width_)))
          .norm(),
      1e-4);
}

TEST_P(Factorisation, AnItemHasEachTasksLastMessageAndNoneOfOneThatWithdrew) {
  ExpectSumsOf(0, 0.01);
  for (int task = 0; task < 8; ++task) factors_.Withdraw(lessons_[task], items_, told_[task]);
  ExpectSumsOf(8, 0.01);
}

// Each has kernels of another width.
INSTANTIATE_TEST_SUITE_P(Counts, Factorisation, testing::Values(4, 14, 16, 30));

}  // namespace
}  // namespace priorstream::learn::factors
