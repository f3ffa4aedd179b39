// Learns how shops respond to a discount, and then predicts for a shop that has
// just opened. Usage: embed [DATA_DIR]

#include <priorstream/engine.h>
#include <priorstream/requests.h>

#include <cmath>
#include <iostream>
#include <random>
#include <string>

namespace ps = priorstream;

namespace {

// Sales are about 20 + 5 * discount, with a level and a slope for each shop.
absl::Status ObserveShops(ps::Service& service) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto draw = [&] { return normal(random); };
  for (int shop = 0; shop < 300; ++shop) {
    const double level = 20 + 2 * draw();
    const double slope = 5 + 0.5 * draw();
    const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(6, 0, 1);
    const Eigen::VectorXd y = level + slope * x.array() + Eigen::ArrayXd::NullaryExpr(6, draw);

    const auto reply = service.Observe(ps::MakeObserve("sales", std::to_string(shop), x, y));
    if (!reply.ok()) return reply.status();
  }
  return absl::OkStatus();
}

absl::Status Run(const std::string& data_dir) {
  ps::EngineOptions options;
  options.data_dir = data_dir;  // Empty keeps the state in memory.
  const auto opened = ps::Engine::Open(options);
  if (!opened.ok()) return opened.status();
  ps::Engine& engine = **opened;

  ps::v1::CreateModelRequest model;
  model.set_model("sales");
  model.mutable_options()->add_features("discount");
  if (const auto created = engine.CreateModel(model); !created.ok()) return created.status();

  if (absl::Status status = ObserveShops(engine); !status.ok()) return status;

  // The new shop has no rows, so this is what the other shops have taught.
  const Eigen::MatrixXd discount = Eigen::MatrixXd::Constant(1, 1, 0.4);
  const auto reply = engine.Predict(ps::MakePredict("sales", "new shop", discount));
  if (!reply.ok()) return reply.status();
  const double mean = reply->predictions().mean(0);
  std::cout << "a new shop sells " << mean << " +- " << reply->predictions().sd(0) << "\n";

  if (std::abs(mean - 22) > 1) return absl::InternalError("the simulated shops sell about 22");
  return engine.Close();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
