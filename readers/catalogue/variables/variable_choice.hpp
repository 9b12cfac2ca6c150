#pragma once

#include "readers/catalogue/series_builder.hpp"
#include "readers/catalogue/variables/kinds.hpp"

namespace gridstream {

/// What the files of a field hold.
struct Contents {
  std::vector<Listed> variables;       ///< Those that the field may want, in the order in which they were met.
  std::vector<OtherVariable> skipped;  ///< The rest.
  std::string where;                   ///< The files, for a message.
};

struct Choice {
  std::vector<ChosenVariable> chosen;
  std::vector<OtherVariable> others;
};

/// The variables that the field names, or else those on the main grid. Notes tell what is left out, and what was
/// assumed in reading the chosen ones.
Choice choose_variables(Contents contents, const Field& field, const JobOrigin& origin, Reporter& reporter);

}  // namespace gridstream
