// A file is written under another name in the same folder, flushed to the disk, and then renamed over the old one.
#include "formats/output_file.hpp"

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
#include "formats/text.hpp"

namespace fascicle::formats {
namespace {

void check_written(bool done, const std::filesystem::path& path) {
  if (done) return;
  const std::string reason = std::generic_category().message(errno);
  throw Error(fmt::format("{}: cannot be written: {}", path == "-" ? "standard output" : path.string(), reason));
}

}  // namespace

struct OutputFile::Draft {
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (stream != nullptr) gzclose(stream);
    if (descriptor >= 0) close(descriptor);
    if (!temporary.empty()) unlink(temporary.c_str());
  }

  std::filesystem::path target;
  std::filesystem::path temporary;  // empty for a pipe or a device, which is written in place
  int descriptor = -1;
  gzFile stream = nullptr;
};

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)), draft_(std::make_unique<Draft>()) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (path_ == "-") {
    draft_->descriptor = dup(STDOUT_FILENO);
  } else if (exists && !S_ISREG(old.st_mode)) {
    draft_->descriptor = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    check_written(!exists || access(path_.c_str(), W_OK) == 0, path_);
    draft_->target = exists ? std::filesystem::canonical(path_) : path_;  // through a link, not over it
    draft_->temporary = draft_->target.parent_path() / fmt::format(".fascicle-{:08x}.partial", std::random_device()());
    draft_->descriptor = open(draft_->temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (exists) fchmod(draft_->descriptor, old.st_mode & 0777);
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
  if (draft_->temporary.empty()) return;
  check_written(fsync(draft_->descriptor) == 0 && rename(draft_->temporary.c_str(), draft_->target.c_str()) == 0,
                path_);
  draft_->temporary.clear();
}

}  // namespace fascicle::formats
