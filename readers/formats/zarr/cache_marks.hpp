#pragma once

#include "core/json.hpp"
#include "gridstream/job.hpp"
#include "readers/formats/source.hpp"
#include "readers/formats/statistic.hpp"
#include "readers/formats/zarr/store.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::zarr {

/// What makes a Zarr group one of our caches: the attribute "gridstream" of its root. See docs/inside/formats.md.
struct CacheMarks {
  struct Origin {
    std::string path;
    FileStamp stamp;  ///< The size and date of the file, or of the store's root.
    std::map<std::string, SourceStamp>
        stamps;  ///< By portion; see loader/cache/portions.hpp. Earlier releases saved none.
  };

  /// What a variable's values are over time, and which arrays say what they cover.
  struct Times {
    Statistic statistic = Statistic::unknown;
    std::string rule;                ///< The job's or the producer's `spans`, if either gave them.
    std::string coordinate, bounds;  ///< Empty without spans.
  };

  struct Part {
    std::string folder;                         ///< Itself a cache. Empty for the store that was asked.
    std::map<std::string, std::string> labels;  ///< Of its member, by the names in `samples`.
  };

  /// The folders of one field, whose variables or members have steps of their own.
  struct Parts {
    std::vector<Part> parts;
    std::vector<std::string> variables;  ///< In the order of the sources.
  };

  Index id = 0;       ///< A digest of what it was first made from. Appending keeps it.
  Index edition = 0;  ///< The same with the sources' change times, so that it follows an edit that kept their dates.
  std::string time_dimension;
  std::map<std::string, std::string> variables;  ///< Each one's name in the sources -> that of its array.
  std::vector<Origin> sources;
  Field reading;  ///< The keys that say how the sources were read, such as dims and packing.
  /// For a cache of several kinds of files: the folder, itself a cache, of each field of the job.
  std::map<std::string, std::string> folders;
  /// The same for fields that take several folders. The empty name stands for any field.
  std::map<std::string, Parts> parts;
  std::map<std::string, Times> times;  ///< By the names in the sources. The first release saved none.
  std::string run_starts;              ///< The array of them, in a cache of forecast runs.

  /// Puts them into the document of a group, which must be complete otherwise.
  void mark(Json& root) const;
};

/// Empty for any other store. Throws for a cache of a later format version.
std::optional<CacheMarks> read_marks(const Location& store);

/// Of a data file, or of a store's root. Empty if it is gone.
std::optional<FileStamp> stamp_of_source(const std::string& path);

/// Where a field is found in a store: the store itself, or its folders in a cache of several.
CacheMarks::Parts parts_of_field(const std::string& path, const std::string& field);

}  // namespace gridstream::zarr
