#include "cli/train/record.hpp"

#include <fmt/format.h>

#include "cli/mpi/ranks.hpp"

namespace fascicle::cli {
namespace {

std::string digest_on_all_ranks(const Model& model) {
  api::Digest digest = api::digest_of(model.network);
  std::size_t count = 0;
  ranks().relay(model.parameters, [&](std::span<const float> piece) {
    digest.add_each(piece);
    count += piece.size();
  });
  return ranks().from_leader(digest.add(std::uint32_t(count)).text());
}

std::string data_digest(std::initializer_list<const Data*> parts) {
  api::Digest digest;
  for (const Data* part : parts) digest.add(part->inputs).add(part->targets);
  return digest.text();
}

void require_same_files(Record record, std::span<const Network> networks) {
  record["the model"] = api::whole_digest(networks);
  ranks().require_same(record, "every machine must see the same files");
}

}  // namespace

Record record_of(const Model& start, const Parts& parts, const TrainOptions& options, BatchOptions placement,
                 const std::string& pretraining) {
  placement.instances = start.instances;
  const api::Digests digests{digest_on_all_ranks(start), data_digest({&parts.training, &parts.validation})};
  Record record = api::training_record(start.network, digests, options, placement);
  if (!pretraining.empty()) record["--pretrain"] = pretraining;
  return record;
}

void require_same_training(const Model& start, const Parts& parts, const TrainOptions& options) {
  if (ranks().count() == 1) return;
  Record record = api::trainer_record(options);
  record.insert({
      {"the data", data_digest({&parts.training, &parts.validation, &parts.test})},
      {"the limit", fmt::format("{} {} {}", options.epochs, options.time, options.goal)},
      {"--instances", fmt::to_string(start.instances)},
  });
  require_same_files(std::move(record), {&start.network, 1});
}

void require_same_campaign(std::span<const Network> specimens, const Data& data) {
  if (ranks().count() > 1) require_same_files({{"the data", data_digest({&data})}}, specimens);
}

}  // namespace fascicle::cli
