#pragma once

#include <memory>
#include <optional>
#include <string>

#include "storage/http/request.hpp"

namespace gridstream::http {

/// Opening a dataset asks the same of a location several times, and a listing has answered most of it already. So while
/// one of these lives, remote storage remembers its answers, on any thread. Each starts with none.
class RecentAnswers {
 public:
  RecentAnswers();
  RecentAnswers(const RecentAnswers&) = delete;
  RecentAnswers& operator=(const RecentAnswers&) = delete;
  ~RecentAnswers();

  static std::optional<Status> status_of(const std::string& url);
  static void keep_status(const std::string& url, const Status& status);

  /// The answer that opened an object, or null.
  static std::shared_ptr<const Response> opening_of(const std::string& url);
  static void keep_opening(const std::string& url, const std::shared_ptr<const Response>& response);
};

}  // namespace gridstream::http
