#pragma once

#include <functional>

#include "storage/http/request.hpp"

namespace gridstream::http {

/// The requests that a process has under way at once. Further ones wait for their turn.
inline constexpr Index kMostInFlight = 256;
/// More room than this for stored bytes that are on their way gains nothing: it serves 10 Gbit/s at a delay of 200 ms.
inline constexpr Index kMostBytesInFlight = 256 * kMiB;
/// Longer reads are split, so that they use several connections, and a fault costs little.
inline constexpr Index kLongestRequestBytes = 8 * kMiB;

/// As WhenDone. Any status counts as an answer, except those that are retried.
using WhenAnswered = std::function<void(Response, std::exception_ptr)>;

/// Sends a request, and again while it fails in a way that may pass. One thread serves all requests of the process,
/// over connections that it keeps. `origin` is that of the request's URL.
void send(std::string origin, Request request, WhenAnswered done);

/// All that this process has asked for, retries included.
struct Traffic {
  Index requests = 0;
  Index received_bytes = 0;  ///< Of bodies.
};

Traffic traffic();

}  // namespace gridstream::http
