#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "engine/runtime/clock.hpp"
#include "fit/held_out.hpp"
#include "fit/recipe.hpp"

namespace fascicle::fitting {

using engine::Clock;
using engine::seconds_since;

/// Each family as it was at the check where it predicted best.
struct Families {
  std::vector<std::vector<float>> parameters;  ///< [members, parameters] for each
  std::vector<Predictions> predictions;
  std::string stopped;
};

/// Trains heads, each on all folds but one. All members of a family stop at the same check, which is chosen by all
/// held-out rows together. If each chose by its own fold, the out-of-fold score would be flattered by that choice.
class CrossValidation {
 public:
  /// `features` is [rows, the heads' inputs]. The references must outlive it.
  CrossValidation(Batch& heads, View features, const std::vector<RowList>& folds, const HeldOut& held_out,
                  const Recipe& recipe);

  /// With a limit in `seconds`, which may be infinite, it shortens the whole schedule so that the rate still falls to
  /// 0.
  Families run(double seconds, const std::function<bool(double)>& on_progress);

 private:
  [[nodiscard]] Trainer trainer_for(const Recipe& recipe) const;
  [[nodiscard]] std::vector<Predictions> predict() const;
  void shorten(double seconds);
  /// Keeps the families that have improved, and returns whether any has, or is close to its best.
  bool check();

  Batch& heads_;
  View features_;
  const std::vector<RowList>& folds_;
  const HeldOut& held_out_;
  Recipe recipe_;
  Families best_;
  std::vector<double> lowest_;
};

}  // namespace fascicle::fitting
