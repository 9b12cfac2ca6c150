#pragma once

#include <map>
#include <set>

#include "core/threads/mutex.hpp"
#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/index/file_index.hpp"
#include "readers/catalogue/paths.hpp"
#include "readers/catalogue/series.hpp"
#include "readers/catalogue/variables/slices.hpp"

namespace gridstream {

struct CatalogueOptions {
  Index threads = 1;              ///< That open files.
  std::span<const Field> fields;  ///< All that will be opened, so that a file which several name is read once.
  std::shared_ptr<GridMemory> grid_memory = std::make_shared<GridMemory>();
  Index budget_bytes = kHuge;  ///< Opening stops as soon as it is clear that the index will not fit.
  /// Otherwise variables only get their own steps, and a series has no timeline. They need no time in common then.
  bool joins_steps = true;
};

/// Turns the files of each field into a Series. It reads metadata only. Fields that name the same file get the same
/// SourceFile and Layout objects, which lets them share decoded chunks.
class Catalogue {
 public:
  Catalogue(const JobOrigin& origin, Reporter& reporter, CatalogueOptions options = {})
      : origin_(origin), reporter_(reporter), options_(std::move(options)), index_(*options_.grid_memory) {}

  Series open(const Field& field);

  /// What the objects that the series share occupy.
  [[nodiscard]] Index size_bytes() const { return size_bytes_ + list_bytes_; }

 private:
  class Collector;

  Series open_variables(const Field& field);
  [[nodiscard]] FoundFiles paths_of(const Field& field) const;
  void require_room(const Field& field, const Collector& collector, Index files) const;
  std::shared_ptr<SourceFile> source_file(const Location& location, Reporter& reporter);
  void count_long_lists(const Grid& grid);
  [[nodiscard]] Index count_files();

  const JobOrigin& origin_;
  Reporter& reporter_;
  CatalogueOptions options_;
  FileIndex index_;
  /// A path has one SourceFile, whichever thread found it first. Storage is asked outside it.
  Mutex files_mutex_;
  std::map<std::string_view, std::shared_ptr<SourceFile>> files_ GUARDED_BY(files_mutex_);  ///< By their own paths.
  Slicer::LeadLayouts lead_layouts_;
  Index size_bytes_ = 0;
  Index list_bytes_ = 0;  ///< Of the grids' long lists, which `grid_memory` keeps within the budget.
  std::set<const void*> counted_lists_;
  bool counts_grib_tables_ = false;
  Index series_bytes_ = 0;  ///< Of those opened so far.
};

/// The variables that the field did not choose, with their descriptions. It opens files for those that lack one.
std::vector<OtherVariable> describe_others(const Series& series, const Field& field, GridMemory& memory,
                                           const Reporter& reporter);

}  // namespace gridstream
