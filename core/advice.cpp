#include "core/advice.hpp"

#include "core/fail.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream {
namespace {

struct ChangeWords {
  std::string_view what;
  std::string_view way_out;
};

ChangeWords words_for(Change change) {
  constexpr std::string_view kWaitForWriter = "open the dataset again once nothing writes to it";
  switch (change) {
    case Change::grown: return {"has grown", kWaitForWriter};
    case Change::truncated: return {"was truncated", "open the dataset again once it is whole"};
    case Change::rewritten: return {"was changed or replaced", kWaitForWriter};
    case Change::replaced: return {"was replaced", "open the dataset again, to read the new one"};
    case Change::deleted: return {"was deleted", "put it back or do without it, and open the dataset again"};
    default: return {"was changed or deleted", "open the dataset again"};
  }
}

}  // namespace

std::string_view advice_on_damage(std::string_view where) {
  if (is_url(where)) return "have it replaced where it is kept, or leave it out of the job";
  return "get a whole copy from where it came from, or rerun the program that wrote it";
}

void fail_as_damaged(std::string_view where, std::string_view cause) {
  fail(ErrorCode::bad_data, "{}: {}; {}", where, cause, advice_on_damage(where));
}

void fail_as_changed(std::string_view where, Change change, ErrorCode code) {
  const ChangeWords words = words_for(change);
  fail(code, "{}: {} while it was being read; {}", where, words.what, words.way_out);
}

}  // namespace gridstream
