#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "fascicle/data.hpp"

namespace fascicle::fitting {

/// [held-out rows, outputs], in the order of HeldOut::rows. A row that has no prediction is NaN.
using Predictions = std::vector<float>;

/// The rows on which members are scored, each by the members that hold out its fold.
class HeldOut {
 public:
  /// Takes the rows of the folds that so many instances hold out, and at most about `most` in all.
  /// The data must outlive it.
  HeldOut(const Data& data, bool classes, const std::vector<RowList>& folds, std::size_t instances, std::size_t most);

  /// Those of fold 0, then those of fold 1, and so on.
  [[nodiscard]] const RowList& rows() const { return rows_; }

  /// Gets an index into `rows`, and writes the inputs for that row.
  using ReadInputs = std::function<void(std::size_t index, std::span<float> inputs)>;
  /// Runs each instance on its own fold, and gives the predictions of each family.
  [[nodiscard]] std::vector<Predictions> predict(Batch& batch, const ReadInputs& read) const;

  /// The log-loss or the RMSE, over the rows that have a prediction. NaN if none has.
  [[nodiscard]] double loss(const Predictions& predictions) const;
  [[nodiscard]] double accuracy(const Predictions& predictions) const;
  /// The targets of `rows()[index]`.
  [[nodiscard]] std::span<const float> targets(std::size_t index) const;

  const Data& data;
  const bool classes;

 private:
  template <typename Term>
  [[nodiscard]] double mean_over_rows(const Predictions& predictions, const Term& term) const;

  RowList rows_;
  std::vector<std::size_t> starts_{0};  // of each fold in `rows_`, and the end of the last
};

/// Of the values that are not NaN.
Predictions mean_of(const std::vector<Predictions>& families);

}  // namespace fascicle::fitting
