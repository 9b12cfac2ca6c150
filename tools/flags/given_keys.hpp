#pragma once

#include <string>

#include "gridstream/gridstream.hpp"
#include "tools/flags/arguments.hpp"

// Samples that the command line names, in place of a split's own.

namespace gridstream::cli {

/// "200,1,4". `where` is the flag or the line, for errors.
Key parse_key(const std::string& text, const std::string& where);

/// "time=1997-12-01,lat=0,lon=240"
KeyQuery parse_place(const std::string& text, const Job& job, const std::string& where);

/// `own`, followed by --keys and --shuffle-keys.
Flags with_key_flags(Flags own);

/// The split that --split names. Empty without it, so that given keys find their own.
std::string split_of_keys(const Arguments& arguments, const Job& job);

/// A stream of the samples in the file that --keys names, or else of a split.
Stream stream_from(const Arguments& arguments, const Job& job, const Dataset& data);

}  // namespace gridstream::cli
