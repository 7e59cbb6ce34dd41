// Judges what a column of inputs holds: numbers, categories, or nothing that a network could learn from.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::formats {

struct Spelling {
  std::string text;
  std::size_t cells = 0;
};

/// What a column's cells were.
struct ColumnFacts {
  std::string name;          ///< empty without a header
  bool leads = false;        ///< it is the first column of a table that is no array, so it may number the rows
  bool categorical = false;  ///< the user says so. Its numbers are then among its words
  std::vector<float> numbers{};
  std::vector<Spelling> words{};
  std::size_t unlisted_words = 0;  ///< the cells whose spelling found no room in `words`
  std::size_t missing = 0;
  std::string first_word_error{};  ///< what to say if the words turn out to be mistakes
};

struct Verdict {
  Encoding encoding{};
  bool plain = false;  ///< it has a number in every row, so it needs no encoding
  std::size_t missing = 0;
  /// Why it should be left out, as in "is empty". A plain column can still be an input, if the model has one for it.
  std::string objection{};
  std::vector<std::string> remarks{};  ///< each goes on from the column's name
};

/// Throws if the column is numbers with a stray word.
[[nodiscard]] Verdict judge_column(ColumnFacts facts);

}  // namespace fascicle::formats
