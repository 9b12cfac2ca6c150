#include "loader/frozen/frozen_file.hpp"

#include <algorithm>

#include "config/toml/job_text.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "storage/storage.hpp"

namespace gridstream {
namespace {

/// Later versions keep the mark, the place of the version, and the length of this line.
constexpr std::string_view kFrozenMark = "\ngridstream frozen job ";
constexpr Index kLastLineBytes = std::ssize(kFrozenMark) + 4 + 1 + 12 + 1 + 16 + 1;
constexpr Index kMostRecordBytes = 256 * kMiB;

std::string last_line_for(std::string_view lines) {
  return fmt::format("{}{:04} {:012} {:0>16}\n", kFrozenMark, kFrozenVersion, lines.size(), Digest{}.add(lines).hex());
}

std::string last_line_of(const File& file) {
  return file.read_some(std::max<Index>(file.size_bytes() - kLastLineBytes, 0), kLastLineBytes);
}

[[noreturn]] void fail_damaged_record(const std::string& path, std::string_view cause) {
  fail(ErrorCode::bad_data, "{}: is a damaged frozen job: {}; copy it again, or freeze the job again", path, cause);
}

/// The two lines before the last.
std::string read_sealed_lines(const File& file) {
  const std::string last = last_line_of(file);
  if (!last.starts_with(kFrozenMark)) {
    fail(ErrorCode::bad_data,
         "{}: is no frozen job, or is cut short, or was saved again by another program; name a file as freeze wrote it",
         file.path());
  }
  const std::vector<std::string> words = split(last.substr(kFrozenMark.size()), " ");
  const auto number = [&](std::size_t word) { return word < words.size() ? parse_integer(words[word]) : std::nullopt; };
  if (number(0) > kFrozenVersion) {
    fail(ErrorCode::unsupported,
         "{}: is a frozen job of version {}, and this gridstream reads up to {}; upgrade gridstream", file.path(),
         *number(0), kFrozenVersion);
  }
  const Index end = file.size_bytes() - kLastLineBytes;
  const Index size_bytes = std::clamp<Index>(number(1).value_or(0), 0, std::clamp<Index>(end, 0, kMostRecordBytes));
  std::string lines = file.read_some(std::max<Index>(end - size_bytes, 0), size_bytes);
  if (last != last_line_for(lines)) fail_damaged_record(file.path(), "its record fails its checksum");
  return lines;
}

}  // namespace

FrozenFile::FrozenFile(const std::string& written, const Job& user, const Reporter& reporter)
    : part_(user.frozen_part.empty() ? user.origin.part : user.frozen_part) {
  if (is_url(written)) fail(ErrorCode::invalid_job, "{}: a frozen job is read from a disk; download it first", written);
  const std::string path = absolute(user.origin.file.parent_path() / expand_home(written)).string();
  const Index size_bytes = stamp_of(path).size_bytes;
  const File file{path};
  const std::string text = read_sealed_lines(file);
  const std::size_t second = text.rfind('\n');
  const Index netcdf_bytes = size_bytes - kLastLineBytes - std::ssize(text);
  std::vector<std::string> checksums = split(text.substr(second + 1), " ");
  if (std::ssize(checksums) != ceil_div(netcdf_bytes, CheckedArray::kBlockBytes))
    fail_damaged_record(file.path(), "it has lost or gained bytes");
  bytes_ = std::make_shared<const CheckedArray>(path, netcdf_bytes, std::move(checksums), CheckedArray::Kind::kept);
  try {
    records_ = read_records(text.substr(0, second));
  } catch (const Error& error) {
    fail_damaged_record(path, error.what());
  }
  require_sound(reporter);
}

const FrozenRecord& FrozenFile::record() const {
  if (records_.size() == 1) return records_[0];
  std::vector<std::string> parts;
  for (const FrozenRecord& record : records_) {
    if (record.part == part_) return record;
    parts.push_back(record.part);
  }
  fail(ErrorCode::not_found, "{}: is a frozen mixture, {}; {}", path(),
       part_.empty() ? "so name one of its parts with frozen_part" : fmt::format("and has no part '{}'", part_),
       suggest(part_, parts));
}

Job FrozenFile::job() const {
  const std::vector<FrozenField>& fields = record().fields;
  Job job = parse_unchecked_job(record().job, path());
  const auto is_recorded = [](const Field& field, const FrozenField& frozen) { return field.name == frozen.name; };
  if (!std::equal(job.fields.begin(), job.fields.end(), fields.begin(), fields.end(), is_recorded))
    fail_damaged_record(path(), "its record does not fit its job");
  return job;
}

void FrozenFile::require_sound(const Reporter& reporter) const {
  std::vector<Range> climatologies;
  for (const FrozenRecord& record : records_) {
    for (const FrozenField& field : record.fields) {
      const Range means = climatologies.emplace_back(climatology_bytes(field));
      if (means.begin < 0 || means.end > bytes_->size_bytes())
        fail_damaged_record(path(), "a climatology lies outside it");
    }
  }
  const Index blocks = std::ssize(bytes_->checksums());
  Progress progress{reporter, "testing the frozen job", blocks};
  for (Index block = 0; block < blocks; ++block) {
    const Index begin = block * CheckedArray::kBlockBytes;
    const Range bytes{begin, std::min(begin + CheckedArray::kBlockBytes, bytes_->size_bytes())};
    const auto holds_it = [&](Range means) { return means.begin <= bytes.begin && bytes.end <= means.end; };
    if (std::none_of(climatologies.begin(), climatologies.end(), holds_it)) bytes_->require(bytes);
    progress.update(block + 1);
  }
}

bool is_frozen_file(const File& file) { return last_line_of(file).starts_with(kFrozenMark); }

void seal_frozen_file(const File& file, const std::vector<FrozenRecord>& records, const Reporter& reporter) {
  const Index size_bytes = file.size_bytes();
  const std::vector<std::string> checksums = CheckedArray::checksums_of(File{file.path()}, size_bytes, reporter);
  const std::string lines = fmt::format("\n{}\n{}", write_records(records), join(checksums, " "));
  file.write(size_bytes, lines + last_line_for(lines));
}

}  // namespace gridstream
