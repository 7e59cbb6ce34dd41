// A file is written as a draft in the same folder, flushed to the disk, and then renamed over the old one.
#include "formats/io/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

constexpr const char* own_descriptors = "/proc/self/fd";

void check_written(bool done, const std::filesystem::path& path) {
  if (done) return;
  const std::string reason = std::generic_category().message(errno);
  throw Error(fmt::format("{}: cannot be written: {}", path == "-" ? "standard output" : path.string(), reason));
}

// Such as /dev/fd/1. To replace the file behind it would lose what the shell's >> was to add to.
bool names_descriptor(const std::filesystem::path& path) {
  std::error_code absent;
  return equivalent(path.parent_path(), own_descriptors, absent);
}

// The last link may lead to a file that is yet to come.
std::filesystem::path through_links(std::filesystem::path path) {
  while (!names_descriptor(path) && is_symlink(path)) path = path.parent_path() / read_symlink(path);
  return path;
}

}  // namespace

struct OutputFile::Draft {
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (stream != nullptr) gzclose(stream);
    if (descriptor >= 0) close(descriptor);
    if (named) unlink(name.c_str());
  }

  // Until it is whole the draft has no name, so a kill leaves nothing behind. Some file systems, such as NFS, need one.
  void open_for(const std::filesystem::path& file) {
    target = file;
    name = target.parent_path() / fmt::format(".fascicle-{:08x}.partial", std::random_device()());
    if (access(own_descriptors, X_OK) == 0)
      descriptor = open(target.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (descriptor >= 0) return;
    descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    named = descriptor >= 0;
  }

  [[nodiscard]] bool replace_target() {
    if (fsync(descriptor) != 0) return false;
    const std::string self = fmt::format("{}/{}", own_descriptors, descriptor);
    named = named || linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    if (!named || rename(name.c_str(), target.c_str()) != 0) return false;
    named = false;
    return true;
  }

  std::filesystem::path target;  // empty for what is written in place
  std::filesystem::path name;
  bool named = false;
  int descriptor = -1;
  gzFile stream = nullptr;
};

OutputFile::OutputFile(std::filesystem::path path, Use use)
    : path_(std::move(path)), draft_(std::make_unique<Draft>()) {
  struct stat old{};
  const bool exists = path_ != "-" && stat(path_.c_str(), &old) == 0;
  check_written(path_ == "-" || exists || errno == ENOENT, path_);
  const std::filesystem::path file = path_ == "-" ? path_ : through_links(absolute(path_));
  if (file == "-" || (exists && names_descriptor(file))) {
    const int own = file == "-" ? STDOUT_FILENO : std::stoi(file.filename());
    draft_->descriptor = use == Use::trial ? open("/dev/null", O_WRONLY | O_CLOEXEC) : dup(own);
  } else {
    check_written(!exists || access(file.c_str(), W_OK) == 0, path_);
    if (!exists || S_ISREG(old.st_mode)) {
      draft_->open_for(file);
      check_written(draft_->descriptor >= 0, path_);
      if (exists) fchmod(draft_->descriptor, old.st_mode & 0777);
      // A full disk still takes an empty file.
      if (use == Use::trial) check_written(::write(draft_->descriptor, " ", 1) == 1, path_);
    } else {  // opening a folder fails, as it should
      draft_->descriptor =
          open(use == Use::trial && !S_ISDIR(old.st_mode) ? "/dev/null" : file.c_str(), O_WRONLY | O_CLOEXEC);
    }
  }
  check_written(draft_->descriptor >= 0, path_);
  const bool gzipped = lower_case(path_.extension().string()) == ".gz";
  draft_->stream = gzdopen(dup(draft_->descriptor), gzipped ? "wb" : "wbT");
  check_written(draft_->stream != nullptr, path_);
}

OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view bytes) {
  check_written(gzfwrite(bytes.data(), 1, bytes.size(), draft_->stream) == bytes.size(), path_);
}

void OutputFile::commit() {
  check_written(gzclose(std::exchange(draft_->stream, nullptr)) == Z_OK, path_);
  check_written(draft_->target.empty() || draft_->replace_target(), path_);
}

}  // namespace fascicle::formats
