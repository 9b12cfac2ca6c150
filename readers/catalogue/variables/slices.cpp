#include "readers/catalogue/variables/slices.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/variables/channels.hpp"
#include "readers/cf/clues.hpp"

namespace gridstream {
namespace {

/// Removes the axis that `is_it` holds for, and returns it.
template <class Test>
std::optional<ChannelAxis> remove_axis(std::vector<ChannelAxis>& axes, Test is_it) {
  const auto found = std::find_if(axes.begin(), axes.end(), is_it);
  if (found == axes.end()) return std::nullopt;
  ChannelAxis axis = std::move(*found);
  axes.erase(found);
  return axis;
}

/// One number that a file of one member gives itself. Where paths label the members, it would only tell them apart
/// again.
bool is_own_member_number(const ChannelAxis& axis) {
  return axis.size() == 1 &&
         (axis.standard_name == "realization" ||
          is_one_of(lower(axis.name), {"number", "member", "member_id", "ensemble", "realization"}));
}

std::vector<Slice> along_axis(const std::vector<Slice>& slices, const ChannelAxis& axis, std::size_t place) {
  std::vector<Slice> longer;
  for (Slice slice : slices) {
    for (Index position = 0; position < axis.size(); ++position) {
      slice.labels[place] = label_of(axis, position);
      if (axis.axis >= 0) slice.position[axis.axis] = position;
      longer.push_back(slice);
    }
  }
  return longer;
}

/// Makes the leads the steps of an array that has runs along its time axis.
void step_along_leads(Description& description, Slice& slice) {
  const auto is_lead = [](const ChannelAxis& axis) { return axis.tells_time && unit_of_duration(axis.units); };
  const auto leads = remove_axis(description.channel_axes, is_lead);
  if (!leads || (leads->size() == 1 && description.lead_dimension.empty())) return;  // Its times are valid ones.
  if (description.layout.time_axis < 0) return;
  const auto unit = static_cast<double>(*unit_of_duration(leads->units));
  for (const double lead : leads->values) {
    // To the second, since fractions of an hour or a day are seldom exact.
    const bool is_written = std::abs(lead * unit) < static_cast<double>(kHuge);
    slice.leads.push_back(is_written ? std::llround(lead * unit / kSecond) * kSecond : kNoTime);
  }
  auto layout = std::make_shared<Layout>(description.layout);
  slice.run_axis = std::exchange(layout->time_axis, leads->axis);
  slice.layout = std::move(layout);
  description.lead_dimension.clear();
}

}  // namespace

std::vector<std::string> selected_labels(const Field& field, const std::string& name) {
  const auto selected = field.select.find(name);
  if (selected == field.select.end()) return {};
  std::vector<std::string> labels = selected->second.labels();
  for (const double number : selected->second.numbers()) labels.push_back(label_of({.values = {number}}, 0));
  return labels;
}

bool Slicer::is_selected(const Labels& labels) const {
  for (std::size_t place = 0; place < labels.size(); ++place) {
    const std::vector<std::string> wanted = selected_labels(field_, field_.samples[place]);
    const auto is_it = [&](const std::string& label) { return is_same_label(label, labels[place]); };
    if (!wanted.empty() && !labels[place].empty() && std::none_of(wanted.begin(), wanted.end(), is_it)) return false;
  }
  return true;
}

const Slicer::Sliced& Slicer::sliced(const Occurrence& occurrence) {
  const std::shared_ptr<const Description>& whole = occurrence.stored.description;
  if (const auto known = unlabelled_.find(whole); known != unlabelled_.end()) return known->second;
  auto description = std::make_shared<Description>(*whole);
  std::vector<Slice> slices{{.labels = Labels(field_.samples.size()), .layout = shared_layout_of(whole)}};
  if (field_.runs != RunChoice::none) step_along_leads(*description, slices[0]);
  if (slices[0].run_axis >= 0) slices[0].layout = lead_layouts_.try_emplace(whole, slices[0].layout).first->second;
  for (std::size_t place = 0; place < field_.samples.size(); ++place) {
    const auto is_named = [&](const ChannelAxis& axis) { return axis.name == field_.samples[place]; };
    auto axis = remove_axis(description->channel_axes, is_named);
    if (axis) description->member_dimensions.push_back(axis->name);
    if (!axis) axis = remove_axis(description->scalars, is_named);
    if (axis) slices = along_axis(slices, *axis, place);
  }
  if (!path_labels_.empty()) {
    std::erase_if(description->channel_axes, is_own_member_number);
    std::erase_if(description->scalars, is_own_member_number);
  }
  Sliced& added = unlabelled_[whole] = {std::move(description)};
  for (Slice& slice : slices) added.slices.push_back(std::make_shared<const Slice>(std::move(slice)));
  return added;
}

const Slicer::Sliced& Slicer::sliced(const Occurrence& occurrence, const Labels& from_path) {
  const std::pair key{occurrence.stored.description.get(), from_path};
  if (const auto known = labelled_.find(key); known != labelled_.end()) return known->second;
  const Sliced& unlabelled = sliced(occurrence);
  Sliced labelled{unlabelled.description};
  std::set<Labels, LabelOrder> seen;
  for (const auto& own : unlabelled.slices) {
    Slice slice = *own;
    for (std::size_t place = 0; place < from_path.size(); ++place) {
      if (!from_path[place].empty()) slice.labels[place] = from_path[place];
    }
    if (!seen.insert(slice.labels).second) {
      fail(ErrorCode::bad_data,
           "{}: '{}' has several members with the same labels, {}; correct their coordinate, or give the path's label "
           "another name than the dimension's",
           occurrence.file->shown, unlabelled.description->name, join(slice.labels, ", "));
    }
    if (is_selected(slice.labels)) labelled.slices.push_back(std::make_shared<const Slice>(std::move(slice)));
  }
  return labelled_[key] = std::move(labelled);
}

std::vector<Occurrence> Slicer::slice(const std::vector<Occurrence>& occurrences) {
  std::vector<Occurrence> all;
  for (const Occurrence& occurrence : occurrences) {
    const auto labels = path_labels_.find(occurrence.file->shown);
    const Sliced& parts = sliced(occurrence, labels == path_labels_.end() ? Labels{} : labels->second);
    for (const auto& part : parts.slices) {
      Occurrence& added = all.emplace_back(occurrence);
      added.stored.description = parts.description;
      added.slice = part;
    }
  }
  return all;
}

}  // namespace gridstream
