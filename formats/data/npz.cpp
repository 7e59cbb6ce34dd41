// NumPy's archive is a zip file of .npy files. "data.npz/x" names its array x.
#include <fmt/format.h>
#include <minizip/unzip.h>

#include <algorithm>
#include <array>

#include "fascicle/error.hpp"
#include "formats/data/table.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

class Archive {
 public:
  explicit Archive(const std::filesystem::path& path) : file_(path), zip_(unzOpen64(path.c_str()), unzClose) {
    if (!zip_) file_.fail("is not a .npz file, as numpy.savez writes them");
  }

  /// With no name, the archive must have a single array.
  void open(const std::string& name) {
    std::vector<std::string> names;
    for (int status = unzGoToFirstFile(zip_.get()); status == UNZ_OK; status = unzGoToNextFile(zip_.get())) {
      names.push_back(std::filesystem::path(describe().name).replace_extension().string());
      if (names.back() == name) return open_current();
    }
    if (names.empty()) file_.fail("has no arrays");
    if (!name.empty()) file_.fail(fmt::format("has no array {}; it has {}", quote(name), quote_all(names)));
    if (names.size() > 1) {
      file_.fail(fmt::format("has the arrays {}; name one as {}, and its targets likewise with --target-file",
                             quote_all(names), quote(file_.name() + "/" + names[0])));
    }
    check(unzGoToFirstFile(zip_.get()));
    open_current();
  }

  std::size_t fill(std::span<std::byte> bytes) {
    if (ended_) return 0;
    const int got = unzReadCurrentFile(zip_.get(), bytes.data(), unsigned(bytes.size()));
    check(got);
    ended_ = std::size_t(got) < bytes.size();
    if (ended_) check(unzCloseCurrentFile(zip_.get()));  // which compares the checksum
    return std::size_t(got);
  }

 private:
  struct Member {
    std::string name;
    std::size_t size = 0;
  };

  [[nodiscard]] Member describe() const {
    std::array<char, 1024> name{};
    unz_file_info64 info{};
    check(unzGetCurrentFileInfo64(zip_.get(), &info, name.data(), name.size() - 1, nullptr, 0, nullptr, 0));
    return {name.data(), info.uncompressed_size};
  }

  void open_current() const {
    file_.check_expansion(describe().size, std::filesystem::file_size(file_.name()));
    check(unzOpenCurrentFile(zip_.get()));
  }

  void check(int status) const {
    if (status < 0) file_.fail("the zip data is damaged");
  }

  InputFile file_;
  std::unique_ptr<void, int (*)(unzFile)> zip_;
  bool ended_ = false;
};

}  // namespace

bool names_npz_array(const std::filesystem::path& path) {
  std::error_code unreadable;
  return extension_of(path.parent_path()) == ".npz" && std::filesystem::is_regular_file(path.parent_path(), unreadable);
}

std::unique_ptr<Table> open_npz(const std::filesystem::path& path) {
  const bool named = names_npz_array(path);
  const auto archive = std::make_shared<Archive>(named ? path.parent_path() : path);
  archive->open(named ? path.filename().string() : "");
  return open_npy(InputFile(path.string(), [archive](std::span<std::byte> bytes) { return archive->fill(bytes); }));
}

}  // namespace fascicle::formats
