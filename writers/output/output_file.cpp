#include "writers/output/output_file.hpp"

#include <unistd.h>

#include <random>

#include "core/fail.hpp"
#include "storage/storage.hpp"

namespace gridstream {
namespace {

/// Returns `output`.
const std::filesystem::path& in_writable_folder(const std::filesystem::path& output) {
  const std::filesystem::path folder = on_local_disk(output).has_parent_path() ? output.parent_path() : ".";
  if (std::error_code ignored; !is_directory(folder, ignored))
    fail(ErrorCode::not_found, "{}: its folder does not exist; create it first", output.string());
  if (::access(folder.c_str(), W_OK) != 0)
    fail(ErrorCode::io, "{}: cannot create it, since its folder is read-only; check its permissions", output.string());
  return output;
}

/// Returns `path`.
const std::filesystem::path& replaceable(const std::filesystem::path& path, IsOwnFile is_own) {
  require_replaceable(path, is_own);
  return path;
}

}  // namespace

const std::filesystem::path& on_local_disk(const std::filesystem::path& output) {
  if (!is_url(output.string())) return output;
  fail(ErrorCode::invalid_job, "{}: outputs cannot be URLs; write to a disk, and upload that", output.string());
}

bool ends_with(const File& file, std::string_view mark) {
  const Index begin = file.size_bytes() - std::ssize(mark);
  return begin >= 0 && file.read_some(begin, std::ssize(mark)) == mark;
}

void require_replaceable(const std::filesystem::path& path, IsOwnFile is_own) {
  std::error_code ignored;
  const std::filesystem::file_status status = symlink_status(in_writable_folder(path), ignored);
  if (!exists(status)) return;
  if (!is_regular_file(status))
    fail(ErrorCode::io, "{}: exists and is not a plain file; name another output", path.string());
  if (const File file{path}; file.size_bytes() == 0 || is_own(file)) return;
  fail(ErrorCode::io,
       "{}: exists and is not marked as an earlier output, so it is left alone; remove it, or name another",
       path.string());
}

OutputScratch::OutputScratch(const std::filesystem::path& output)
    : staging_(in_writable_folder(output), 0, 1, Reporter{Hooks{}}) {
  staging_.finish();  // Nothing in it will be of use later.
  staging_.enter(std::random_device{}());
}

OutputFile::OutputFile(const std::filesystem::path& path, IsOwnFile is_own, const OutputScratch& scratch)
    : path_(replaceable(path, is_own)), is_own_(is_own), pending_(path, {.folder = scratch.folder()}) {}

void OutputFile::publish() {
  require_replaceable(path_, is_own_);  // Something may have been put there meanwhile.
  pending_.publish();
}

}  // namespace gridstream
