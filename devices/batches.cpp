// The public constructors that take a device's name. The engine itself is only ever given a back end.

#include "devices/devices.hpp"
#include "engine/batch/batch_impl.hpp"
#include "engine/batch/mixed_batch_impl.hpp"

namespace fascicle {

Batch::Batch(Network network, const BatchOptions& options)
    : impl_(std::make_unique<Impl>(open_backend(options.device), std::move(network), options)) {}

MixedBatch::MixedBatch(std::vector<Network> networks, const BatchOptions& options)
    : impl_(std::make_unique<Impl>(open_backend(options.device), std::move(networks), options)) {}

}  // namespace fascicle
