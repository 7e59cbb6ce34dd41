// CMA-ES with the active update and the constants of Hansen's "The CMA Evolution Strategy: A Tutorial" (2016), and its
// separable form (Ros and Hansen, 2008), whose covariance is diagonal. The names of the symbols are the tutorial's.
//
// A candidate is x = mean + sigma y, where y = B D z for a standard normal z, and C = B D^2 B^T is the covariance.

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

#include "train/saved_state.hpp"
#include "train/search/host_strategy.hpp"

namespace fascicle::training {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// The covariance takes n^2 doubles, and decomposing it about 10 n^3 operations.
constexpr int max_full_dimension = 2048;

struct CmaConstants {
  CmaConstants(double n, int lambda, bool separable) : mu(lambda / 2), weights(lambda) {
    for (int i = 0; i < lambda; ++i) weights[i] = std::log((lambda + 1) / 2.0) - std::log(i + 1.0);
    auto positive = weights.head(mu);
    auto negative = weights.tail(lambda - mu);
    positive /= positive.sum();
    negative /= -negative.sum();
    mu_eff = 1 / positive.squaredNorm();
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5);
    d_sigma = 1 + 2 * std::max(0.0, std::sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma;
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n);
    const double faster = separable ? (n + 2) / 3 : 1;
    c_1 = std::min(1.0, faster * 2 / (std::pow(n + 1.3, 2) + mu_eff));
    c_mu = std::min(1 - c_1, faster * 2 * (0.25 + mu_eff + 1 / mu_eff - 2) / (std::pow(n + 2, 2) + mu_eff));
    // The last of these keeps the covariance positive definite.
    negative *=
        std::min({1 + c_1 / c_mu, 1 + 2 / negative.squaredNorm() / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu)});
    expected_norm = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
    decompose_every = separable ? 1 : std::max(1, static_cast<int>(1 / (c_1 + c_mu) / n / 2));
  }

  int mu;
  VectorXd weights;  // by rank
  double mu_eff;
  double c_sigma;
  double d_sigma;
  double c_c;
  double c_1;
  double c_mu;
  double expected_norm;  // of a standard normal vector
  int decompose_every;   // generations
};

class Cma final : public HostStrategy {
 public:
  explicit Cma(const SearchStart& start)
      : HostStrategy(start), separable_(start.spec.name == "sep-cma"), k_(dimension(), count(), separable_) {
    const int n = dimension();
    if (!separable_ && n > max_full_dimension)
      engine::refuse("cma's covariance is for up to {} parameters, and there are {}; use sep-cma", max_full_dimension,
                     n);
    mean_ = VectorXd::Map(point_of(start.centre.weights.flat(start.centre.plan, 0, 1)).data(), n);
    sigma_path_ = covariance_path_ = VectorXd::Zero(n);
    scales_ = VectorXd::Ones(n);
    if (separable_) {
      covariance_ = scales_;
    } else {
      axes_ = covariance_ = MatrixXd::Identity(n, n);
    }
    normals_.resize(n, count());
  }

  void save(TrainerState& state) override {
    each_array([&](const char* name, std::span<double> values) { save_wide<double>(state, name, values); });
  }

  void restore(const TrainerState& state) override {
    each_array([&](const char* name, std::span<double> values) { restore_wide(state, name, values); });
  }

 private:
  void each_array(const std::function<void(const char*, std::span<double>)>& visit) {
    const auto whole = [](auto& matrix) { return std::span(matrix.data(), matrix.size()); };
    visit("sigma", {&sigma_, 1});
    visit("mean", whole(mean_));
    visit("sigma_path", whole(sigma_path_));
    visit("covariance_path", whole(covariance_path_));
    visit("covariance", whole(covariance_));
    visit("axes", whole(axes_));
    visit("scales", whole(scales_));
  }

  void draw(std::size_t number, std::span<double> points) override {
    generation_ = number + 1;
    for_each_candidate(number, [&](int candidate, engine::Rng& rng) {
      for (int i = 0; i < dimension(); ++i) normals_(i, candidate) = rng.normal(i);
    });
    steps_ = scales_.asDiagonal() * normals_;
    if (!separable_) steps_ = axes_ * steps_;
    MatrixXd::Map(points.data(), dimension(), count()) = (sigma_ * steps_).colwise() + mean_;
  }

  void update(std::span<const std::size_t> ranking, std::span<const double> /*points*/) override {
    const double n = dimension();
    VectorXd mean_weights = VectorXd::Zero(count());  // both by candidate
    VectorXd covariance_weights(count());
    for (int rank = 0; rank < count(); ++rank) {
      const auto candidate = static_cast<Eigen::Index>(ranking[rank]);
      const double weight = k_.weights[rank];
      if (rank < k_.mu) mean_weights[candidate] = weight;
      covariance_weights[candidate] =
          weight >= 0 ? weight : weight * n / (normals_.col(candidate).squaredNorm() + 1e-9);
    }
    const VectorXd step = steps_ * mean_weights;
    VectorXd whitened = normals_ * mean_weights;  // C^-1/2 step
    if (!separable_) whitened = axes_ * whitened;
    mean_ += sigma_ * step;

    const auto fade = [&](VectorXd& path, double rate, const VectorXd& newest) {
      path = (1 - rate) * path + std::sqrt(rate * (2 - rate) * k_.mu_eff) * newest;
    };
    fade(sigma_path_, k_.c_sigma, whitened);
    const double length = sigma_path_.norm() / k_.expected_norm;
    // While sigma is far too small, the covariance's path stalls, or the covariance would grow in its place.
    const double warmed_up = std::sqrt(1 - std::pow(1 - k_.c_sigma, 2.0 * static_cast<double>(generation_)));
    const bool stalls = length / warmed_up >= 1.4 + 2 / (n + 1);
    fade(covariance_path_, k_.c_c, stalls ? VectorXd::Zero(dimension()) : step);
    // The limits only matter long after convergence, or on a fitness with no minimum.
    sigma_ = std::clamp(sigma_ * std::exp(std::min(1.0, k_.c_sigma / k_.d_sigma * (length - 1))), 1e-100, 1e100);

    covariance_ *= 1 + (stalls ? k_.c_1 * k_.c_c * (2 - k_.c_c) : 0) - k_.c_1 - k_.c_mu * k_.weights.sum();
    if (separable_) {
      const MatrixXd squares = steps_.cwiseAbs2();
      covariance_ += k_.c_1 * covariance_path_.cwiseAbs2() + squares * VectorXd(k_.c_mu * covariance_weights);
    } else {
      const MatrixXd weighted = steps_ * (k_.c_mu * covariance_weights).asDiagonal();
      covariance_.noalias() += weighted * steps_.transpose();
      covariance_.noalias() += VectorXd(k_.c_1 * covariance_path_) * covariance_path_.transpose();
    }
    if (generation_ % k_.decompose_every == 0) decompose();
  }

  void decompose() {
    constexpr double max_condition = 1e20;
    VectorXd variances = covariance_.col(0);
    if (!separable_) {
      const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(covariance_);
      axes_ = solver.eigenvectors();
      variances = solver.eigenvalues();
    }
    scales_ = variances.cwiseMax(variances.maxCoeff() / max_condition).cwiseSqrt();
  }

  [[nodiscard]] VectorXd deviations() const {
    return sigma_ * (separable_ ? VectorXd(covariance_.col(0)) : VectorXd(covariance_.diagonal())).cwiseSqrt();
  }

  [[nodiscard]] Point centre_point() const override { return {mean_.begin(), mean_.end()}; }

  [[nodiscard]] Point spread() const override {
    const VectorXd each = deviations();
    return {each.begin(), each.end()};
  }

  // It keeps the correlations, and leaves the largest variance at 1.
  void set_spread(const Point& spread) override {
    const VectorXd wanted = VectorXd::Map(spread.data(), dimension());
    const VectorXd stretch = wanted.cwiseQuotient(deviations()) * (sigma_ / wanted.maxCoeff());
    sigma_ = wanted.maxCoeff();
    covariance_path_ = covariance_path_.cwiseProduct(stretch);
    for (Eigen::Index j = 0; j < covariance_.cols(); ++j) {
      for (int i = 0; i < dimension(); ++i) covariance_(i, j) *= stretch[i] * stretch[separable_ ? i : j];
    }
    decompose();
  }

  bool separable_;
  CmaConstants k_;
  std::size_t generation_ = 0;  // counts from 1
  double sigma_ = 1;
  VectorXd mean_;
  VectorXd sigma_path_;
  VectorXd covariance_path_;
  MatrixXd covariance_;  // if it is separable, a column with its diagonal
  MatrixXd axes_;        // B
  VectorXd scales_;      // D
  MatrixXd normals_;     // z, with a column for each candidate
  MatrixXd steps_;       // y, likewise
};

}  // namespace

std::unique_ptr<Strategy> covariance_adaptation(const SearchStart& start) { return std::make_unique<Cma>(start); }

}  // namespace fascicle::training
