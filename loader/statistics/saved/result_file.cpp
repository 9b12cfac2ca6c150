#include "loader/statistics/saved/result_file.hpp"

#include <unistd.h>

#include "core/fail.hpp"
#include "core/json.hpp"
#include "loader/statistics/statistics_json.hpp"

namespace gridstream {
namespace {

constexpr const char* kResultFormat = "gridstream statistics";
constexpr int kResultVersion = 2;

double number_or_nan(const Json& value) {
  return value.is_null() ? std::numeric_limits<double>::quiet_NaN() : value.get<double>();
}

std::string checksum_of(Json saved) {
  saved.erase("checksum");
  return Digest{}.add(to_text(saved, -1)).hex();
}

/// Version 1 had no checksums.
bool is_intact(const Json& saved) {
  if (saved.at("version") == 1 && !saved.contains("checksum")) return true;
  return saved.at("checksum") == checksum_of(saved);
}

ChannelStatistics read_channel(const Json& channel) {
  return {.name = channel.at("name"),
          .count = channel.at("count"),
          .mean = number_or_nan(channel.at("mean")),
          .std = number_or_nan(channel.at("std")),
          .min = number_or_nan(channel.at("min")),
          .max = number_or_nan(channel.at("max")),
          .mean_error = number_or_nan(channel.value("mean_error", Json(0))),
          .std_error = number_or_nan(channel.value("std_error", Json(0)))};
}

std::shared_ptr<const CheckedArray> read_array(const std::filesystem::path& folder, const Json& array) {
  const std::filesystem::path name{array.at("file").get<std::string>()};
  return std::make_shared<const CheckedArray>(folder / name.filename(), array.at("bytes").get<Index>(),
                                              array.value("checksums", std::vector<std::string>{}));
}

bool has_size(const CheckedArray& array, Index size_bytes) {
  std::error_code ignored;
  const Index blocks = std::ssize(array.checksums());
  return array.size_bytes() == size_bytes &&
         std::filesystem::file_size(array.path(), ignored) == static_cast<std::uintmax_t>(size_bytes) &&
         (blocks == 0 || blocks == ceil_div(size_bytes, CheckedArray::kBlockBytes));
}

bool is_current(const Json& saved, const PassResult& result, Index written_ns, const PassRequest& request,
                StampJudge& judge) {
  if (request.add_stamps && result.stamp)
    return judge.vouches_for(*result.stamp, take_stamp(request.add_stamps), request.add_stamps);
  if (saved.at("data_digest") != request.data_digest) return false;
  return !request.add_stamps || judge.vouches_by_date(written_ns, request.add_stamps);
}

SavedResult interpret(const File& file, const PassRequest& request, StampJudge& judge) {
  const std::filesystem::path path{file.path()};
  const FileStamp written = file.stamp_when_opened();
  const Json saved = Json::parse(file.read_some(0, written.size_bytes));
  using State = SavedResult::State;
  if (saved.at("format") != kResultFormat) return {State::damaged};
  if (const int version = saved.at("version"); version > kResultVersion) {
    fail(ErrorCode::unsupported,
         "{}: has format version {}, from a newer gridstream; upgrade, or set another statistics.folder", path.string(),
         version);
  }
  if (!is_intact(saved)) return {State::damaged};
  PassResult result;
  if (request.array_bytes > 0) result.array = read_array(path.parent_path(), saved.at("array"));
  if (saved.contains("stamp")) result.stamp = SourceStamp::parse(saved.at("stamp").get<std::string>());
  if (!is_current(saved, result, written.modified_ns, request, judge)) return {State::stale, result};
  if (result.array && !has_size(*result.array, request.array_bytes)) return {State::damaged};
  for (const Json& channel : saved.at("channels")) result.channels.push_back(read_channel(channel));
  if (std::ssize(result.channels) != request.channels) return {State::damaged};
  return {State::current, result};
}

}  // namespace

std::string PassRequest::stem() const {
  Digest identity;
  for (const auto& [key, value] : describes) identity.add(key).add(value);
  return fmt::format("{}-{}", kind, identity.hex());
}

SavedResult load_result(const std::filesystem::path& folder, const PassRequest& request, StampJudge& judge) {
  const std::filesystem::path path = folder / (request.stem() + ".json");
  std::error_code ignored;
  if (!exists(path, ignored)) return {};
  if (::access(path.c_str(), R_OK) != 0) return {SavedResult::State::unreadable};
  try {
    return interpret(File{path}, request, judge);
  } catch (const Json::exception&) {
    return {SavedResult::State::damaged};
  }
}

void save_result(const std::filesystem::path& folder, const PassRequest& request, const PassResult& result,
                 Permissions most) {
  Json saved{{"format", kResultFormat}, {"version", kResultVersion}, {"kind", request.kind}};
  for (const auto& [key, value] : request.describes) saved["describes"][key] = value;
  saved["data_digest"] = request.data_digest;
  if (result.stamp) saved["stamp"] = result.stamp->text();
  if (result.array) {
    saved["array"] = {{"file", std::filesystem::path{result.array->path()}.filename()},
                      {"bytes", result.array->size_bytes()},
                      {"checksums", result.array->checksums()}};
  }
  saved["channels"] = Json::array();
  for (const ChannelStatistics& channel : result.channels) saved["channels"].push_back(json_of(channel));
  saved["checksum"] = checksum_of(saved);
  PendingFile out{folder / (request.stem() + ".json"), {.most = most}};
  out.file().write(0, to_text(saved) + "\n");
  out.publish();
}

}  // namespace gridstream
