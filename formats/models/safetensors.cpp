// The header's length in 8 bytes, the header as JSON, then the tensors' bytes with no gaps; all little-endian.
// The last tensor is the CRC-32 of all bytes before it. It comes last so that a file can be written as a stream.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>

#include "fascicle/error.hpp"
#include "formats/io/checksum.hpp"
#include "formats/io/text.hpp"
#include "formats/models/models.hpp"
#include "formats/models/network_json.hpp"

namespace fascicle::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t longest_header = 100'000'000;
// With no parameters, no bytes of the file vouch for the count.
constexpr std::size_t most_bare_instances = std::size_t{1} << 24;
constexpr std::string_view trainer_prefix = "trainer.";
constexpr std::string_view note_prefix = "note.";
constexpr std::string_view checksum_tensor = "checksum";

struct Entry {
  std::string name;
  bool integers = false;
  std::vector<std::size_t> shape;
  std::size_t begin = 0;
  std::size_t end = 0;
};

Entry read_entry(const std::string& name, Json object) {
  const std::string& type = object["dtype"].text();
  if (type != "F32" && type != "I32") {
    object.fail(fmt::format("the tensor {} is {}, but a model has only F32 and I32", quote(name), quote(type)));
  }
  const std::vector<Json> offsets = object["data_offsets"].items(2, "a begin and an end");
  Entry entry{name, type == "I32", {}, offsets[0].count(), offsets[1].count()};
  double bytes = 4;  // a double cannot overflow into a small number
  for (const Json& size : object["shape"].items()) bytes *= double(entry.shape.emplace_back(size.count()));
  if (double(entry.end) - double(entry.begin) != bytes) {
    object.fail(fmt::format("the shape of the tensor {} needs {} bytes, but it lies from byte {} to {}", quote(name),
                            bytes, entry.begin, entry.end));
  }
  return entry;
}

bool is_cut(std::string_view tensor) {
  return tensor == "parameters" ||
         (tensor.starts_with(trainer_prefix) && !tensor.substr(trainer_prefix.size()).starts_with(uncut_prefix));
}

Tensors read_tensors(ChecksumReader& reader, Json header, std::size_t instances, Shard shard) {
  const InputFile& file = reader.file;
  std::vector<Entry> entries;
  for (const auto& [name, value] : header.members()) {
    if (name != "__metadata__") entries.push_back(read_entry(name, value));
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  Tensors tensors;
  std::size_t position = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != position) file.fail(fmt::format("the tensor {} overlaps or leaves a gap", quote(entry.name)));
    const std::size_t count = (entry.end - entry.begin) / 4;
    const std::size_t row = count / instances;
    const auto [first, kept] =
        is_cut(entry.name) && count % instances == 0 ? Shard{shard.first * row, shard.count * row} : Shard{0, count};
    Tensor& tensor = tensors[entry.name] = {entry.shape};
    const std::uint32_t crc_before = reader.crc;
    const bool reached = reader.skip(first * 4);
    if (entry.integers) {
      tensor.integers = reader.read<std::uint32_t>(kept);
    } else {
      tensor.floats = reader.read<float>(kept);
    }
    if (!reached || tensor.integers.size() + tensor.floats.size() != kept || !reader.skip((count - first - kept) * 4)) {
      file.fail(fmt::format("is cut short in the tensor {}", quote(entry.name)));
    }
    if (entry.name == checksum_tensor && tensor.integers != std::vector{crc_before}) {
      file.fail(R"(is damaged: its checksum does not match its contents. If another program rewrote it on purpose, )"
                R"(have that program leave out the tensor "checksum")");
    }
    position = entry.end;
  }
  if (!reader.read<char>(1).empty()) file.fail("has bytes after its last tensor");
  return tensors;
}

std::string read_header(ChecksumReader& reader) {
  const InputFile& file = reader.file;
  const std::vector<std::uint64_t> length = reader.read<std::uint64_t>(1);
  if (length.empty() || length[0] > longest_header) {
    file.fail("is not a safetensors file, which begins with the length of a header of at most 100 MB");
  }
  const std::vector<char> header = reader.read<char>(length[0]);
  if (header.size() != length[0]) file.fail("is cut short in its header");
  return {header.begin(), header.end()};
}

std::size_t count_in(Json text) {
  if (const auto count = to_count(text.text())) return *count;
  text.fail(fmt::format("expected a whole number, but found {}", quote(text.text())));
}

bool says_ensemble(Json metadata) { return metadata.find("pick") && metadata["pick"].text() == "mean"; }

template <typename Value>
std::string_view bytes_of(std::span<const Value> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

class Writer {
 public:
  void describe(const std::string& key, const std::string& value) {
    metadata_.push_back(to_json(key) + ":" + to_json(value));
  }

  /// `values` must last until `write`. They may be only a share of the shape.
  template <typename Value>
  void add(const std::string& name, const std::vector<std::size_t>& shape, const std::vector<Value>& values) {
    buffers_.push_back({bytes_of(std::span(values)), is_cut(name)});
    declare(name, std::is_integral_v<Value> ? "I32" : "F32", shape);
  }

  /// Writes all that was added, and then the checksum.
  void write(OutputFile& output, const GatherShares& gather) && {
    declare(std::string(checksum_tensor), "I32", {1});
    std::string header = fmt::format(R"({{"__metadata__":{{{}}}{}}})", fmt::join(metadata_, ","), entries_);
    header.resize((header.size() + 7) / 8 * 8, ' ');  // readers that map the file want the tensors aligned
    if (header.size() > longest_header) throw Error("its names need a header over the format's limit of 100 MB");
    const std::uint64_t length = header.size();
    ChecksumWriter file{output};
    file.write(bytes_of(std::span(&length, 1)));
    file.write(header);
    for (const auto& [bytes, cut] : buffers_) {
      if (cut) {
        gather({reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)},
               [&](std::span<const float> piece) { file.write(bytes_of(piece)); });
      } else {
        file.write(bytes);
      }
    }
    const std::uint32_t crc = file.crc;
    output.write(bytes_of(std::span(&crc, 1)));
  }

 private:
  struct Buffer {
    std::string_view bytes;
    bool cut = false;
  };

  void declare(const std::string& name, std::string_view type, const std::vector<std::size_t>& shape) {
    const std::size_t bytes = std::reduce(shape.begin(), shape.end(), sizeof(float), std::multiplies());
    entries_ += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", to_json(name), type,
                            fmt::join(shape, ","), end_, end_ + bytes);
    end_ += bytes;
  }

  std::vector<std::string> metadata_;
  std::string entries_;
  std::vector<Buffer> buffers_;
  std::size_t end_ = 0;
};

}  // namespace

Model read_safetensors(InputFile& file, const ChooseShard& choose) {
  ChecksumReader reader{file};
  const JsonDocument header(read_header(reader), file.name() + " (header)");
  const std::optional<Json> metadata = header.root().find("__metadata__");
  if (const auto found = metadata ? metadata->find("fascicle") : std::nullopt) {
    if (const std::size_t version = to_count(found->text()).value_or(0); version == 0 || version > newest_version) {
      file.fail(fmt::format("is version {} of the format, and this build reads versions 1 to {}", quote(found->text()),
                            newest_version));
    }
  }
  if (!metadata || !metadata->find("network") || !header.root().find("parameters")) {
    file.fail(R"(is not a fascicle model, which has the tensor "parameters" and the metadata "network". )"
              "A PyTorch state dict has weights but no network: export the module with torch.onnx.export, and give the "
              ".onnx file");
  }
  const Entry rows = read_entry("parameters", header.root()["parameters"]);
  const std::size_t instances = rows.shape.empty() ? 1 : std::max<std::size_t>(rows.shape[0], 1);
  if (rows.begin == rows.end && instances > most_bare_instances) {
    file.fail(fmt::format("declares {} instances with no parameters, but the limit for those is {}", instances,
                          most_bare_instances));
  }
  const std::size_t best = metadata->find("best") ? count_in((*metadata)["best"]) : 0;
  Tensors tensors = read_tensors(reader, header.root(), instances, choose(instances, std::min(best, instances - 1)));
  const JsonDocument network((*metadata)["network"].text(), file.name() + " (network)");
  Model model{network_from_json(network.root(), tensors)};

  Tensor& parameters = tensors.at("parameters");
  const std::size_t count = model.network.parameter_count();
  if (parameters.shape.size() != 2 || parameters.shape[0] == 0 || parameters.shape[1] != count || rows.integers) {
    file.fail(fmt::format(R"("parameters" is [{}], but this network needs F32 of [instances, {}])",
                          fmt::join(parameters.shape, ", "), count));
  }
  model.instances = instances;
  model.parameters = std::move(parameters.floats);
  model.best = best;
  if (model.best >= model.instances) {
    file.fail(fmt::format("calls instance {} the best, but has {}", model.best, counted(model.instances, "instance")));
  }
  for (const auto& [key, value] : metadata->members()) {
    if (key.starts_with(note_prefix)) model.notes[key.substr(note_prefix.size())] = value.text();
  }
  model.ensemble = says_ensemble(*metadata);
  if (const auto residuals = tensors.find("residuals"); residuals != tensors.end()) {
    const auto& [shape, floats, integers] = residuals->second;
    if (shape.size() != 2 || shape[0] != model.network.output_count() || !integers.empty())
      file.fail(R"("residuals" must be F32, with a row for each output)");
    model.residuals = floats;
  }
  if (const auto trainer = metadata->find("trainer")) {
    TrainerState& state = model.training.emplace(TrainerState{trainer->text(), count_in((*metadata)["epochs"])});
    for (auto& [name, tensor] : tensors) {
      if (name.starts_with(trainer_prefix)) state.arrays[name.substr(trainer_prefix.size())] = std::move(tensor.floats);
    }
  }
  return model;
}

bool holds_ensemble(const std::string& model) {
  std::error_code unreadable;
  if (extension_of(model) != ".safetensors" || !std::filesystem::is_regular_file(model, unreadable)) return false;
  InputFile file(model);
  ChecksumReader reader{file};
  const JsonDocument header(read_header(reader), file.name() + " (header)");
  const std::optional<Json> metadata = header.root().find("__metadata__");
  return metadata && says_ensemble(*metadata);
}

std::vector<std::span<const float>> cut_arrays(const Model& model) {
  std::vector<std::span<const float>> arrays{model.parameters};
  if (!model.training) return arrays;
  for (const auto& [name, values] : model.training->arrays) {
    if (!name.starts_with(uncut_prefix)) arrays.emplace_back(values);
  }
  return arrays;
}

void write_safetensors(OutputFile& file, const Model& model) {
  write_shards(file, model, model.instances, [](std::span<const float> all, const WritePiece& write) { write(all); });
}

void write_shards(OutputFile& file, const Model& model, std::size_t held, const GatherShares& gather) {
  Writer writer;
  Tensors lists;
  writer.describe("fascicle", fmt::to_string(version_for(model.network)));
  writer.describe("network", network_to_json(model.network, &lists));
  writer.describe("best", fmt::to_string(model.best));
  for (const auto& [key, value] : model.notes) writer.describe(std::string(note_prefix) + key, value);
  writer.add("parameters", {model.instances, model.network.parameter_count()}, model.parameters);
  if (model.ensemble) writer.describe("pick", "mean");
  if (const std::size_t count = model.residuals.size(); count > 0) {
    const std::size_t outputs = model.network.output_count();
    if (count % outputs != 0) throw Error("its residuals must have a row for each output");
    writer.add("residuals", {outputs, count / outputs}, model.residuals);
  }
  for (const auto& [name, tensor] : lists) {
    if (tensor.floats.empty()) {
      writer.add(name, tensor.shape, tensor.integers);
    } else {
      writer.add(name, tensor.shape, tensor.floats);
    }
  }
  if (model.training) {
    writer.describe("trainer", model.training->trainer);
    writer.describe("epochs", fmt::to_string(model.training->epochs));
    for (const auto& [name, values] : model.training->arrays) {
      const std::size_t size = name.starts_with(uncut_prefix) ? values.size() : values.size() * model.instances / held;
      writer.add(std::string(trainer_prefix) + name, {size}, values);
    }
  }
  std::move(writer).write(file, gather);
}

}  // namespace fascicle::formats
