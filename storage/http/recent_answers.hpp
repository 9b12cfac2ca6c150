#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "storage/http/listing.hpp"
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

  /// All that a folder holds, if that came on one page; else null.
  static std::shared_ptr<const ListingPage> listing_of(std::string_view folder_url);
  static void keep_listing(std::string_view folder_url, const std::shared_ptr<const ListingPage>& page);
};

}  // namespace gridstream::http
