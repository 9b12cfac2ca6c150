#pragma once

#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/numbers.hpp"

// The checks that the states of streams and of mixtures share.

namespace gridstream {

/// Throws unless the value is a whole number from `least` to `most`.
inline Index saved_number(const Json& value, Index least = 0, Index most = kHuge) {
  if (value.is_number_integer() && value.get<Index>() >= least && value.get<Index>() <= most) return value;
  fail(ErrorCode::invalid_job, "the saved state is damaged: it holds the impossible number {}; use another checkpoint",
       value.dump());
}

inline void require_known_version(const Json& saved, Index newest) {
  if (const Index version = saved_number(saved.at("version"), 1); version > newest) {
    fail(ErrorCode::unsupported, "the saved state has format version {}, from a newer gridstream; upgrade to read it",
         version);
  }
}

[[noreturn]] inline void fail_for_unreadable_state(const Json::exception& error) {
  fail(ErrorCode::invalid_job,
       "the saved state is damaged or not a stream state ({}); pass the whole text that state() returned",
       error.what());
}

}  // namespace gridstream
