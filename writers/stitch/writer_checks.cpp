#include "writers/stitch/writer_checks.hpp"

#include <algorithm>
#include <cctype>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "writers/stitch/band_output.hpp"

namespace gridstream {
namespace {

constexpr Index kLongestLead = 366 * kDay * 1000;
constexpr std::size_t kLongestAttributeName = 256;  // NetCDF's limit.

/// In microseconds, with steps at the anchors' usual distance.
Index length_of_lead(const OpenedJob& opened, const TimeOffset& lead) {
  const Index unit = is_in_steps(lead) ? opened.anchor_axis().step().length : 1;
  const Index amount = std::clamp(amount_of(lead), -kHuge, kHuge);
  return (amount < 0 ? -1 : 1) * saturating_mul(std::abs(amount), unit);
}

void check_leads(const OpenedJob& opened, const std::string& shown, const std::vector<TimeOffset>& leads) {
  if (!leads.empty() && !opened.anchor_axis().timeline.has_dates())
    fail(ErrorCode::misuse, "{}: leads need dates, and the data has none; give the field `times` instead", shown);
  for (std::size_t i = 0; i < leads.size(); ++i) {
    const Index length = length_of_lead(opened, leads[i]);
    if (std::abs(length) > kLongestLead)
      fail(ErrorCode::misuse, "{}: lead {} is over 1000 years; shorten it", shown, format_time_offset(leads[i]));
    if (i > 0 && length <= length_of_lead(opened, leads[i - 1])) {
      fail(ErrorCode::misuse, "{}: lead {} is not later than the one before it; give each once, in order", shown,
           format_time_offset(leads[i]));
    }
  }
}

void check_attribute_name(const std::string& shown, const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (!name.empty() && name.size() <= kLongestAttributeName && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
      std::all_of(name.begin(), name.end(), is_plain))
    return;
  fail(ErrorCode::misuse, "{}: '{}' cannot name an attribute; begin with a letter, and use letters, digits and _-.",
       shown, name);
}

/// Even an earlier output may not be replaced while the job reads it.
void require_unread(const OpenedJob& opened, const std::filesystem::path& output) {
  const auto require_other = [&](const std::filesystem::path& input) {
    if (std::error_code ignored; equivalent(input, output, ignored))
      fail(ErrorCode::misuse, "{}: is one of the dataset's own files; name another output", output.string());
  };
  for (const FieldData& field : opened.fields()) {
    for (const auto& file : field.series.files) require_other(file->path);
    for (const Transform& transform : field.spec->transform) {
      const auto* normalise = std::get_if<Normalise>(&transform);
      if (normalise == nullptr) continue;
      const StatisticsFiles& files = normalise->files;
      for (const std::string& written : {files.mean, files.std, files.min, files.max}) {
        if (!written.empty()) require_other(opened.job().origin.file.parent_path() / expand_home(written));
      }
    }
  }
}

}  // namespace

bool is_same_lead(const OpenedJob& opened, const TimeOffset& a, const TimeOffset& b) {
  const bool steps_have_length = opened.anchor_axis().step().is_fixed();
  return a == b || (steps_have_length && length_of_lead(opened, a) == length_of_lead(opened, b));
}

void check_writer(const OpenedJob& opened, const FieldData& like, const std::filesystem::path& path,
                  const WriterOptions& options) {
  const std::string shown = path.string();
  if (like.spec->subsample.method != Subsample::Method::none) {
    fail(ErrorCode::misuse,
         "{}: field '{}' is subsampled, so its tiles do not cover the grid; write like a field that is not", shown,
         like.spec->name);
  }
  if (like.stored_channels() == 0) {
    fail(ErrorCode::misuse, "{}: field '{}' has only computed channels; write like one that has variables", shown,
         like.spec->name);
  }
  if (options.members && (*options.members < 1 || *options.members > kMostMembers))
    fail(ErrorCode::misuse, "{}: members is {}; make it from 1 to {}", shown, *options.members, kMostMembers);
  check_leads(opened, shown, options.leads);
  for (const auto& attribute : options.attributes) check_attribute_name(shown, attribute.first);

  require_unread(opened, path);
  check_output(path);
}

}  // namespace gridstream
