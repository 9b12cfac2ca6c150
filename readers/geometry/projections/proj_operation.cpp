#include "readers/geometry/projections/proj_operation.hpp"

#include <proj.h>

#include <algorithm>
#include <new>

#include "core/fail.hpp"
#include "core/files/bundled.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "storage/memo.hpp"

namespace gridstream {
namespace {

template <auto kDestroy>
struct ProjDeleter {
  void operator()(auto* handle) const { kDestroy(handle); }
};

using ProjContext = std::unique_ptr<PJ_CONTEXT, ProjDeleter<proj_context_destroy>>;
using ProjObject = std::unique_ptr<PJ, ProjDeleter<proj_destroy>>;

/// Every context is made here. PROJ's latest complaint goes into `complaint`, if given, and never to the terminal.
ProjContext new_context(std::string* complaint = nullptr) {
  ProjContext context{proj_context_create()};
  if (!context) throw std::bad_alloc{};
  proj_log_func(context.get(), complaint, [](void* out, int /*level*/, const char* message) {
    if (out != nullptr) *static_cast<std::string*>(out) = message;
  });
  proj_log_level(context.get(), complaint != nullptr ? PJ_LOG_ERROR : PJ_LOG_NONE);
  // Another package's PROJ_DATA must not give a wheel the database of another version.
  if (static const std::filesystem::path database = bundled_path("proj.db"); !database.empty()) {
    const std::string folder = database.parent_path().string();
    const char* search_path = folder.c_str();
    proj_context_set_search_paths(context.get(), 1, &search_path);
  }
  proj_context_set_enable_network(context.get(), 0);
  return context;
}

/// "+proj=utm +zone=10", as its keys and values.
class ProjWords {
 public:
  explicit ProjWords(std::string_view text) {
    for (const std::string& word : split(text, " \t\n")) {
      const std::size_t begin = word.starts_with('+') ? 1 : 0;
      const std::size_t sign = std::min(word.find('='), word.size());
      words_.emplace_back(word.substr(begin, sign - begin), word.substr(std::min(sign + 1, word.size())));
    }
  }

  /// Empty if it is absent.
  [[nodiscard]] std::string operator[](std::string_view key) const {
    const auto found = std::find_if(words_.begin(), words_.end(), [&](const auto& word) { return word.first == key; });
    return found != words_.end() ? found->second : "";
  }

  void drop(std::initializer_list<std::string_view> keys) {
    std::erase_if(words_, [&](const auto& word) { return is_one_of(word.first, keys); });
  }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> parts;
    parts.reserve(words_.size());
    for (const auto& [key, value] : words_)
      parts.push_back(fmt::format("+{}{}{}", key, value.empty() ? "" : "=", value));
    return join(parts, " ");
  }

 private:
  std::vector<std::pair<std::string, std::string>> words_;
};

/// `own` is the size of the plane's unit, in metres or in degrees.
double output_per_unit(const OperationText& operation, Projection::Unit unit, double own) {
  if (unit == Projection::Unit::own) return 1;
  if (operation.is_angular == (unit == Projection::Unit::degrees)) return 1 / own;
  const auto height_metres = parse_number(ProjWords{operation.text}["h"]);
  if (operation.is_angular || !height_metres) {
    fail(ErrorCode::unsupported, "it measures in {}, and the axes in {}", operation.is_angular ? "degrees" : "metres",
         operation.is_angular ? "metres" : "degrees");
  }
  return *height_metres * kRadiansPerDegree / own;
}

class OperationReader {
 public:
  OperationText read(const std::string& definition, Projection::Unit unit) {
    if (definition.find_first_of("[{") != std::string::npos || definition.find('=') == std::string::npos)
      return by_database(definition, unit);
    ProjWords words{definition};
    if (const std::string code = words["init"]; lower(code).starts_with("epsg:")) return by_database(code, unit);
    // No text from a file makes PROJ open another.
    words.drop({"init", "nadgrids", "geoidgrids", "grids", "xy_grids", "z_grids", "file", "model", "type"});
    if (words["proj"] == "pipeline") fail(ErrorCode::unsupported, "it is a pipeline");
    const bool has_other_datum = !is_one_of(words["datum"], {"", "WGS84", "NAD83"});
    return has_other_datum ? by_database(words.text() + " +type=crs", unit) : as_written(std::move(words), unit);
  }

 private:
  ProjObject require(PJ* made) const {
    if (made == nullptr) fail(ErrorCode::unsupported, "{}", complaint_.empty() ? "PROJ gives no cause" : complaint_);
    return ProjObject{made};
  }

  /// A PROJ string is an operation already.
  OperationText as_written(ProjWords words, Projection::Unit unit) {
    const std::string method = words["proj"] == "ob_tran" ? words["o_proj"] : words["proj"];
    OperationText operation{.input_per_degree = kRadiansPerDegree,
                            .is_angular = is_one_of(method, {"longlat", "latlong", "lonlat", "latlon"})};
    if (operation.is_angular || unit != Projection::Unit::own) words.drop({"units", "to_meter"});
    operation.text = words.text();
    const ProjObject made = require(proj_create(context_.get(), operation.text.c_str()));
    if (proj_angular_input(made.get(), PJ_FWD) == 0 || proj_pj_info(made.get()).has_inverse == 0)
      fail(ErrorCode::unsupported, "it does not lead from a plane to the globe");
    constexpr double kMostKilometres = 1e4;  // KNMI gives the Earth's size in kilometres, and so its plane has those.
    const bool is_in_kilometres = parse_number(words["a"]).value_or(kMostKilometres) < kMostKilometres;
    operation.output_per_unit = operation.is_angular ? kRadiansPerDegree * output_per_unit(operation, unit, 1)
                                                     : output_per_unit(operation, unit, is_in_kilometres ? 1e3 : 1);
    return operation;
  }

  OperationText by_database(const std::string& definition, Projection::Unit unit) {
    PJ_CONTEXT* context = context_.get();
    const ProjObject crs = require(proj_create(context, definition.c_str()));
    if (proj_is_crs(crs.get()) == 0) fail(ErrorCode::unsupported, "it is no coordinate system");
    ProjObject plane = require(proj_clone(context, crs.get()));
    while (proj_get_type(plane.get()) == PJ_TYPE_COMPOUND_CRS || proj_get_type(plane.get()) == PJ_TYPE_BOUND_CRS) {
      plane = require(proj_get_type(plane.get()) == PJ_TYPE_BOUND_CRS ? proj_get_source_crs(context, plane.get())
                                                                      : proj_crs_get_sub_crs(context, plane.get(), 0));
    }
    const ProjObject axes = require(proj_crs_get_coordinate_system(context, plane.get()));
    double own = 1;
    proj_cs_get_axis_info(context, axes.get(), 0, nullptr, nullptr, nullptr, &own, nullptr, nullptr, nullptr);
    OperationText operation{.text = best_way_to(crs.get()),
                            .is_angular = proj_cs_get_type(context, axes.get()) == PJ_CS_TYPE_ELLIPSOIDAL};
    operation.output_per_unit = output_per_unit(operation, unit, operation.is_angular ? own / kRadiansPerDegree : own);
    return operation;
  }

  /// From WGS 84. PROJ lists first what holds for most of the system's area.
  std::string best_way_to(const PJ* crs) {
    PJ_CONTEXT* context = context_.get();
    const ProjObject globe = require(proj_create(context, "EPSG:4326"));
    const std::unique_ptr<PJ_OPERATION_FACTORY_CONTEXT, ProjDeleter<proj_operation_factory_context_destroy>> rules{
        proj_create_operation_factory_context(context, nullptr)};
    proj_operation_factory_context_set_spatial_criterion(context, rules.get(),
                                                         PROJ_SPATIAL_CRITERION_PARTIAL_INTERSECTION);
    proj_operation_factory_context_set_grid_availability_use(context, rules.get(), PROJ_GRID_AVAILABILITY_IGNORED);
    const std::unique_ptr<PJ_OBJ_LIST, ProjDeleter<proj_list_destroy>> ways{
        proj_create_operations(context, globe.get(), crs, rules.get())};
    for (int i = 0; ways && i < proj_list_get_count(ways.get()); ++i) {
      const ProjObject way = require(proj_list_get(context, ways.get(), i));
      if (proj_coordoperation_get_grid_used_count(context, way.get()) > 0) continue;
      const ProjObject east_first = require(proj_normalize_for_visualization(context, way.get()));
      if (const char* text = proj_as_proj_string(context, east_first.get(), PJ_PROJ_5, nullptr)) return text;
    }
    fail(ErrorCode::unsupported, "no formula leads from it to latitude and longitude");
  }

  std::string complaint_;
  ProjContext context_ = new_context(&complaint_);
};

}  // namespace

std::shared_ptr<const OperationText> operation_for(const std::string& definition, Projection::Unit unit) {
  const Index key = Digest{}.add(definition).add(static_cast<Index>(unit)).value();
  return Memo<OperationText, 128>::recall(key, [&] {
    try {
      OperationText operation = OperationReader{}.read(definition, unit);
      if (operation.text.find("+proj=geos") != std::string::npos)
        operation.satellite_longitude = parse_number(ProjWords{operation.text}["lon_0"]).value_or(0);
      return operation;
    } catch (const Error& error) {
      return OperationText{.problem = error.what()};
    }
  });
}

struct ProjOperation::Handles {
  ProjContext context = new_context();
  ProjObject operation;
};

ProjOperation::ProjOperation(const std::string& text) : handles_(std::make_unique<Handles>()) {
  handles_->operation.reset(proj_create(handles_->context.get(), text.c_str()));
  if (!handles_->operation) fail(ErrorCode::unsupported, "PROJ cannot follow '{}'", text);
}

ProjOperation::~ProjOperation() = default;

void ProjOperation::apply(Way way, std::span<PlanePoint> points) {
  if (points.empty()) return;
  constexpr std::size_t kStride = sizeof(PlanePoint);
  proj_errno_reset(handles_->operation.get());
  proj_trans_generic(handles_->operation.get(), way == Way::to_plane ? PJ_FWD : PJ_INV, &points[0].x, kStride,
                     points.size(), &points[0].y, kStride, points.size(), nullptr, 0, 0, nullptr, 0, 0);
}

}  // namespace gridstream
