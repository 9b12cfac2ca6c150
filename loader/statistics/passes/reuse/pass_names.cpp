#include "loader/statistics/passes/reuse/pass_names.hpp"

#include <fmt/format.h>

#include "config/spans.hpp"
#include "config/transforms.hpp"
#include "config/values.hpp"
#include "core/text.hpp"
#include "loader/fields/channels/values.hpp"
#include "loader/read/extent_sources.hpp"
#include "loader/sampling/weighting/score_maps.hpp"
#include "loader/statistics/passes/reading/pass_values.hpp"
#include "readers/formats/zarr/store.hpp"

namespace gridstream {
namespace {

using Describes = std::vector<std::pair<std::string, std::string>>;

/// Calls `visit` at the start of each run of a variable within some steps.
void for_each_run(const Variable& variable, Range steps, FunctionRef<void(const Variable::Location&)> visit) {
  for (Index step = steps.begin; step < steps.end;) {
    const Variable::Location at = variable.locate(step);
    visit(at);
    step += at.remaining;
  }
}

const SourceFile& first_file(const PassInput& input, Index variable) {
  return *input.series().variables[variable].locate(input.extent.steps.begin).segment->source.file;
}

std::string saved_path(const PassInput& input, const SourceFile& file) {
  const std::filesystem::path path{file.path};
  if (input.base.empty() || !path.is_absolute()) return file.path;
  return path.lexically_normal().lexically_relative(input.base);
}

/// As the files name it, so that renaming a variable changes nothing.
std::string stored_name(const Series& series, Index channel) {
  const Variable& variable = series.variables[series.channels[channel].variable];
  return variable.description->name + series.channels[channel].name.substr(variable.name.size());
}

/// Which file, and which of its cells.
void add_place(Digest& digest, const PassInput& input, const Variable::Location& at) {
  const Placement& placement = *at.segment->placement;
  digest.add(saved_path(input, *at.segment->source.file)).add(at.index);
  digest.add(std::as_bytes(std::span{placement.channels}));
  if (placement.run_axis >= 0) digest.add(at.run_index);
  for (const AxisMap& axis :
       {placement.cells.y.after(input.extent.cells.y), placement.cells.x.after(input.extent.cells.x)}) {
    digest.add(axis.first).add(axis.step);
    if (axis.listed) digest.add(axis.listed->digest);
  }
}

/// What opening has learnt of the file's contents, and how those become physical values. It must never change.
void add_edition(Digest& digest, const Source& source) {
  // Appending to a cache changes its fingerprint, but none of the steps that it had.
  if (!zarr::is_cache(*source.file)) digest.add(source.file->fingerprint);
  digest.add(source.file->edition());
  add_packing(digest, source.packing);
  // Releases that counted the cells off a satellite's disc saved other results.
  if (!source.layout->columns_on_disc.empty()) digest.add("on the disc");
}

/// Sums of even steps, and those of GRIB's windows, keep the names that every release has given them.
void add_sum(Digest& digest, const Variable& variable, const Sum& sum) {
  constexpr std::array kVerbs{"accumulate", "average", "blend"};
  digest.add(kVerbs[static_cast<int>(sum.kind)]).add(sum.even_steps > 0 ? sum.even_steps : -sum.length);
  if (const std::string how = describe_use_of_spans(variable, sum); !how.empty()) digest.add(how);
}

/// Which other steps the sums and differences of one step take in. It widens `reached` to hold them.
void add_reach(Digest& digest, const PassInput& input, Index channel, std::span<const Index> frames, Range& reached) {
  for (const Index frame : frames) {
    auto steps = frame >= 0 ? input.footprint->steps_under(frame, channel) : std::nullopt;
    digest.add(steps ? frame - frames[0] : kHuge);
    if (!steps) continue;
    // Those of a sum over a variable's own steps are not among the series'. steps_behind() finds them.
    if (steps->begin >= Variable::kStepsOfAxis) steps = Range{frame, frame + 1};
    reached = {std::min(reached.begin, steps->begin), std::max(reached.end, steps->end)};
  }
}

/// The steps that one variable's values at some steps are made from.
Range steps_reached(Digest& digest, const PassInput& input, Index variable, Range steps) {
  const Range channels = input.series().variables[variable].channels;
  if (!reads_other_steps(input, channels)) return steps;
  const auto lags = has_difference(input, channels) ? difference_lags(input.field()) : std::vector<TimeOffset>{};
  Range reached = steps;
  for (Index step = steps.begin; step < steps.end; ++step) {
    if (!input.extent.has(step)) continue;
    std::vector<Index> frames{step};
    for (const TimeOffset& lag : lags) frames.push_back(input.footprint->step_at(step, lag).value_or(-1));
    add_reach(digest, input, channels.begin, frames, reached);
  }
  return reached;
}

std::vector<Range> behind(const PassInput& input, Index variable, const std::vector<Range>& steps) {
  return steps_behind(input.series(), input.series().variables[variable], input.field().sums[variable], steps);
}

/// Calls `visit` at the start of each run of the stored variables that give a variable its values at some steps.
void for_each_run_behind(const PassInput& input, Index variable, Range steps,
                         FunctionRef<void(const Variable::Location&)> visit) {
  for (const Index stored : input.field().variables_behind(variable)) {
    for (const Range own : behind(input, stored, {steps})) for_each_run(input.series().variables[stored], own, visit);
  }
}

/// Of a computed channel, it takes the first and the last row at one time. They show the cells' places and areas.
void add_computed_input(Digest& digest, const PassInput& input, Index channel) {
  const Extent& extent = input.extent;
  digest.add(input.field().channel_name(channel));
  std::vector<float> cells(extent.columns);
  for (const Index row : {Index{0}, extent.rows - 1}) {
    const MapWindow window{
        extent.series, 0, channel, Walk::over(extent.cells.y, {row, row + 1}), {extent.cells.x, extent.columns}};
    compute_values(*input.footprint, window, 0, cells.data());
    digest.add(std::as_bytes(std::span{cells}));
  }
}

void add_derivation(Digest& digest, const PassInput& input, const Derivation& derivation) {
  for (const Expression::Step& step : derivation.expression.steps)
    digest.add(static_cast<Index>(step.operation)).add(same_bits<std::int32_t>(step.number)).add(step.name);
  for (const Derivation::Input& named : derivation.inputs) {
    if (named.channels.empty()) add_computed_input(digest, input, named.computed_channel);
    for (const Index channel : named.channels) digest.add(stored_name(input.series(), channel));
  }
  for (const Index variable : derivation.variables) {
    const std::optional<Sum>& sum = input.field().sums[variable];
    if (sum)
      add_sum(digest.add(input.series().variables[variable].description->name), input.series().variables[variable],
              *sum);
  }
}

using ArrayVisitor = FunctionRef<void(const Source&, const ArrayCells&)>;

/// The steps that all of one variable's values in a pass are made from.
std::vector<Range> steps_of_pass(const PassInput& input, Index variable) {
  std::vector<Range> steps = stretches_of(input.extent);
  if (input.sample.empty()) return steps;  // Sums and differences stay within the split.
  Digest unused;
  for (Range& stretch : steps) stretch = steps_reached(unused, input, variable, stretch);
  return steps;
}

std::vector<Range> steps_of_part(const PassInput& input, Index variable, Range steps) {
  Digest unused;
  return {steps_reached(unused, input, variable, steps)};
}

void visit_arrays(const PassInput& input, Index variable, const std::vector<Range>& steps, ArrayVisitor visit) {
  Extent whole = input.extent;
  whole.steps = input.footprint->extent().steps;
  for (const Index stored : input.field().variables_behind(variable))
    for_each_array({whole, input.series().variables[stored], behind(input, stored, steps), input.steps_read()}, visit);
}

/// What a sum goes by beside the values. A store keeps it in other objects than their chunks.
Index digest_of_spans(const Variable& variable, const std::vector<Range>& steps) {
  Digest digest;
  if (variable.has_tips) digest.add(same_bits<std::int64_t>(variable.description->bucket.size));
  if (!variable.spans || variable.spans->source != Spans::Source::bounds) return digest.value();
  for (const Range stretch : steps) {
    for (Index step = stretch.begin; step < stretch.end; ++step) {
      const Index own = step < Variable::kTipsStep ? variable.own_step(step) : step % Variable::kTipsStep;
      digest.add(variable.spans->before[own]).add(variable.spans->after[own]);
    }
  }
  return digest.value();
}

void add_stamps_of_steps(const PassInput& input, Index variable, const std::vector<Range>& steps, StampTaker& taker) {
  for (const Index stored : input.field().variables_behind(variable)) {
    // Other tables may give a GRIB variable's name to another parameter.
    taker.add_contents(Digest{}.add(input.series().variables[stored].description->parameter).value());
    taker.add_contents(digest_of_spans(input.series().variables[stored], steps));
  }
  visit_arrays(input, variable, steps, [&](const Source& source, const ArrayCells& cells) {
    Digest packing;
    add_packing(packing, source.packing);
    taker.add_contents(packing.value());
    add_stamps(source, cells, taker);
  });
}

void add_readers_of_steps(const PassInput& input, Index variable, const std::vector<Range>& steps, Audience& audience) {
  visit_arrays(input, variable, steps,
               [&](const Source& source, const ArrayCells& cells) { add_readers(source, cells, audience); });
}

PassRequest with_sources(PassRequest request, const PassInput& input) {
  request.add_stamps = [&input](StampTaker& taker) {
    taker.add_contents(input.extent.digest_of_times().value());
    for (const Index variable : input.variables)
      add_stamps_of_steps(input, variable, steps_of_pass(input, variable), taker);
  };
  request.add_readers = [&input](Audience& audience) {
    for (const Index variable : input.variables)
      add_readers_of_steps(input, variable, steps_of_pass(input, variable), audience);
  };
  return request;
}

std::string describe_step(const Timeline& timeline, Index step) {
  return timeline.has_dates() ? format_time(timeline.times[step], timeline.calendar) : fmt::format("step {}", step);
}

std::string describe_cells(const GridAxis& axis, const AxisMap& cells, Index count) {
  return fmt::format("{} from {:.7g} to {:.7g} in {} cells", axis.name, axis.values[cells(0)],
                     axis.values[cells(count - 1)], count);
}

Describes describe_values(const PassInput& input) {
  const Extent& extent = input.extent;
  const Series& series = input.series();
  std::vector<std::string> channels;
  for (const Index variable : input.variables) {
    const Range own = series.variables[variable].channels;
    for (Index channel = own.begin; channel < own.end; ++channel) channels.push_back(stored_name(series, channel));
  }
  std::vector<std::string> transforms;
  transforms.reserve(input.transforms);
  for (Index i = 0; i < input.transforms; ++i) transforms.push_back(format_transform(input.field().spec->transform[i]));
  Describes describes{{"first_file", saved_path(input, first_file(input, input.variables[0]))},
                      {"channels", join(channels, " ")},
                      {"time", fmt::format("{} to {}", describe_step(series.timeline, extent.steps.begin),
                                           describe_step(series.timeline, extent.steps.end - 1))},
                      {"rows", describe_cells(series.grid->y, extent.cells.y, extent.rows)},
                      {"columns", describe_cells(series.grid->x, extent.cells.x, extent.columns)},
                      {"after", join(transforms, ", ")}};
  if (extent.kept) describes.emplace_back("steps", extent.digest_of_times().hex());
  return describes;
}

/// What the requests of all kinds share.
PassRequest request_for(const PassInput& input, std::string kind) {
  Digest places;
  Digest data = input.extent.digest_of_times();
  // Sums and differences reach steps that a sample leaves out, and its errors depend on how many those are.
  if (!input.sample.empty()) places.add(input.footprint->extent().digest_of_times().value());
  for (const Index variable : input.variables) {
    places.add(recipe_of(input, {variable, variable + 1}));
    for_each_run_behind(input, variable, input.extent.steps, [&](const Variable::Location& at) {
      add_place(places, input, at);
      add_edition(data, at.segment->source);
    });
  }
  PassRequest request{.kind = std::move(kind), .describes = describe_values(input), .data_digest = data.hex()};
  request.describes.emplace_back("sources", places.hex());
  return with_sources(std::move(request), input);
}

}  // namespace

std::string recipe_of(const PassInput& input, Range variables) {
  Digest digest;
  const Range channels = channels_of(input.series(), variables);
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    digest.add(stored_name(input.series(), channel)).add(std::as_bytes(std::span{input.program->ops[channel]}));
  }
  for (Index variable = variables.begin; variable < variables.end; ++variable) {
    if (const std::optional<Sum>& sum = input.field().sums[variable])
      add_sum(digest, input.series().variables[variable], *sum);
    if (input.series().variables[variable].is_derived)
      add_derivation(digest, input, *input.field().derivations[variable]);
  }
  if (input.files_means_earlier()) digest.add("months end at their stamps");
  if (has_difference(input, channels)) {
    for (const TimeOffset& lag : difference_lags(input.field())) digest.add(format_time_offset(lag));
    digest.add(input.field().spec->tolerance.count());
  }
  if (const auto& climatology = input.program->climatology) {
    for (Index variable = variables.begin; variable < variables.end; ++variable)
      digest.add(climatology->digest_of(variable));
  }
  digest.add(input.extent.rows).add(input.extent.columns).add(std::as_bytes(std::span{input.weights}));
  if (input.score_square) digest.add(std::as_bytes(std::span{*input.score_square}));
  if (input.scores_job_cells) {
    digest.add(input.footprint->overlay()->digest()).add(Index{input.scores_intensity});
    for (Index channel = channels.begin; channel < channels.end; ++channel)
      digest.add(Index{input.field().is_class(channel)});
  }
  return digest.add(std::ssize(input.sample)).hex();
}

PartKey key_of_part(const PassInput& input, Range variables, Range steps) {
  Digest place;
  Digest edition;
  for (Index variable = variables.begin; variable < variables.end; ++variable) {
    for_each_run_behind(input, variable, steps_reached(place, input, variable, steps),
                        [&](const Variable::Location& at) {
                          add_place(place, input, at);
                          add_edition(edition, at.segment->source);
                        });
  }
  for (Index step = steps.begin; step < steps.end; ++step) {
    if (input.extent.has(step)) place.add(step - steps.begin).add(input.series().timeline.date(step));
  }
  return {place.add(steps.size()).value(), edition.value()};
}

void add_stamps_of_part(const PassInput& input, Range variables, Range steps, StampTaker& taker) {
  for (Index variable = variables.begin; variable < variables.end; ++variable)
    add_stamps_of_steps(input, variable, steps_of_part(input, variable, steps), taker);
}

void add_readers_of_part(const PassInput& input, Range variables, Range steps, Audience& audience) {
  for (Index variable = variables.begin; variable < variables.end; ++variable)
    add_readers_of_steps(input, variable, steps_of_part(input, variable, steps), audience);
}

PassRequest statistics_request(const PassInput& input) {
  PassRequest request = request_for(input, "statistics");
  request.channels = input.field().stored_channels();
  request.describes.emplace_back("weight", input.weights.empty() ? "uniform" : "area");
  if (const auto& square = input.score_square) {
    request.describes.emplace_back("score_square", fmt::format("{} x {}", (*square)[0], (*square)[1]));
    request.array_bytes =
        input.extent.steps.size() * product(squares_of(input.scored_extent(), *square)) * Index{sizeof(Score)};
  }
  if (!input.over.empty()) request.describes.emplace_back("over", join(input.over, " "));
  return request;
}

PassRequest climatology_request(const PassInput& input, Anomaly::Period period) {
  PassRequest request = request_for(input, "climatology");
  request.describes.emplace_back("period", format_transform(Anomaly{period}));
  request.array_bytes = product({Periods{input.extent, period}.count(), input.channels_read(), input.extent.rows,
                                 input.extent.columns, Index{sizeof(float)}});
  return request;
}

}  // namespace gridstream
