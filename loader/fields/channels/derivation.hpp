#pragma once

#include <vector>

#include "config/expression.hpp"
#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "loader/fields/channels/computed.hpp"

namespace gridstream {

struct FieldData;

/// How the channels of one derived variable are made.
///
/// Take vars = ["u", "speed"] with speed = "hypot(u, v)" on two levels. The series then has the variables u, speed and
/// v, with the channels 0-1, 2-3 and 4-5. A batch holds the first four. The inputs of speed are {0, 1} and {4, 5}.
struct Derivation {
  struct Input {
    /// For each channel of the derived variable, the one of the series that goes into it. Empty if it is computed.
    std::vector<Index> channels;
    Index computed_channel = 0;  ///< Among those of the field.
  };

  Expression expression;
  std::vector<Input> inputs;     ///< One for each of the expression's names.
  std::vector<Index> variables;  ///< The stored ones that it reads, each once.
  Index model = 0;               ///< The variable that lends it its segments and its steps.
  bool is_static = false;        ///< No input changes with time.
};

/// A field without files has no variables, so what it derives is one more computed channel.
struct DerivedFormula {
  Expression expression;
  ComputedChannel channel;  ///< It points to the expression.
};

/// Puts a field's derived variables among the stored ones of its series, which must be those of with_stored_vars().
/// Without files, it puts them before the computed channels. Throws if the inputs of one do not fit together.
void add_derived(FieldData& field, const JobOrigin& origin, Reporter& reporter);

}  // namespace gridstream
