#pragma once

#include <vector>

#include "fascicle/train.hpp"

namespace fascicle::test {

/// Those that train any network towards targets.
inline std::vector<TrainerInfo> supervised_trainers() {
  std::vector<TrainerInfo> all = trainers();
  std::erase_if(all,
                [](const TrainerInfo& one) { return one.name == "cd" || one.name == "hebb" || one.name == "kohonen"; });
  return all;
}

}  // namespace fascicle::test
