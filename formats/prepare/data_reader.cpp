#include "fascicle/data.hpp"
#include "fascicle/error.hpp"
#include "formats/data/table.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/source.hpp"

namespace fascicle {
namespace {

// MNIST's names are train-images-idx3-ubyte, or train-images.idx3-ubyte.
std::unique_ptr<formats::Source> open_source(const std::filesystem::path& file, const DataOptions& options) {
  const std::string name = formats::lower_case(file.filename().string());
  std::string format = formats::format_of(file, options);
  if (format.empty() && name.find("idx") != std::string::npos) format = ".idx";
  const auto refuse_weight = [&] {
    if (!options.weight.empty()) throw UsageError(file.string() + ": is no table, so it has no column of weights");
  };
  if (format.starts_with(".idx") || format.ends_with("ubyte")) return refuse_weight(), formats::open_idx(file, options);
  for (const std::string_view image : {".image", ".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pnm"}) {
    if (format == image) return refuse_weight(), formats::open_image(file, options);
  }
  return formats::table_source(formats::open_table(file, options), options);
}

}  // namespace

class DataReader::Impl {
 public:
  std::unique_ptr<formats::Source> source;
};

DataReader::DataReader(const std::filesystem::path& file, const DataOptions& options)
    : impl_(std::make_unique<Impl>(Impl{open_source(file, options)})) {}
DataReader::DataReader(Frame frame, const DataOptions& options)
    : impl_(std::make_unique<Impl>(Impl{formats::table_source(formats::open_frame(std::move(frame)), options)})) {}
DataReader::DataReader(DataReader&&) noexcept = default;
DataReader& DataReader::operator=(DataReader&&) noexcept = default;
DataReader::~DataReader() = default;

const DataInfo& DataReader::info() const { return impl_->source->info; }
Data DataReader::read(std::size_t most) { return impl_->source->read(most); }

}  // namespace fascicle
