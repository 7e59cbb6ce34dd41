#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

void list_devices(const Arguments& arguments) {
  Json list = Json::array();
  std::vector<std::vector<std::string>> table{{"device", "memory", "description"}};
  for (const Device& device : devices()) {
    list.push_back(
        {{"name", device.name}, {"description", device.description}, {"memory", device.memory}, {"gpu", device.gpu}});
    table.push_back({device.name, fmt::format("{:.1f} GiB", double(device.memory) / 0x1p30), device.description});
  }
  if (arguments.flag("--json")) return print({{"devices", list}});
  print_table(table);
}

}  // namespace

Command devices_command() {
  return {"devices", "List the devices that can run a network, the best first", "devices --json", {}, list_devices};
}

}  // namespace fascicle::cli
