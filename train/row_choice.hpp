// Which rows of a table each instance trains and validates on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fascicle/train.hpp"
#include "train/data.hpp"

namespace fascicle::training {

struct RowChoice {
  [[nodiscard]] bool takes_all_alike() const { return lists.empty() && weights.empty(); }

  std::vector<RowList> lists{};  ///< the job's instance i takes list i mod their number; with none, all rows
  std::vector<float> weights{};  ///< by row of the table; with none, all are equal
};

struct RowChoices {
  RowChoice training;
  std::optional<RowChoice> validation;
};

/// Checks the options' lists, folds and weights, and moves them out. `validation` is null if it has no table of its
/// own.
RowChoices choose_rows(const engine::DeviceBatch& batch, const Data& training, const Data* validation,
                       TrainOptions& options);

/// Deals rows to folds at random, so that each fold gets its share of every class, or of every range of a single
/// target. `targets` is [rows, outputs], or empty. Each fold is in ascending order.
std::vector<RowList> deal_folds(std::size_t rows, std::span<const float> targets, std::size_t folds,
                                std::uint64_t seed);

/// For each fold, the rows that are not in it.
std::vector<RowList> complements(const std::vector<RowList>& folds, std::size_t rows);

}  // namespace fascicle::training
