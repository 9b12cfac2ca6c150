#include <set>

#include "core/files/file.hpp"
#include "core/files/record_log.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "core/values/url_parts.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Core = Test;

TEST_F(Core, EveryCalendarCountsItsDaysWithoutGapsOrRepeats) {
  const std::map<Calendar, Index> days_in_1900_and_2000{{Calendar::standard, 731}, {Calendar::proleptic_gregorian, 731},
                                                        {Calendar::julian, 732},   {Calendar::noleap, 730},
                                                        {Calendar::all_leap, 732}, {Calendar::day360, 720}};
  for (const auto& [calendar, days] : days_in_1900_and_2000) {
    const auto year = [own = calendar](Index number) { return to_time({number}, own).value(); };
    EXPECT_EQ(year(1901) - year(1900) + year(2001) - year(2000), days * kDay) << name(calendar);
    for (Time time = year(-3); time < year(2500); time += 97 * kDay + kHour)
      ASSERT_EQ(to_time(to_date(time, calendar), calendar), time);
  }
}

TEST_F(Core, TheStandardCalendarSkipsTenDaysIn1582) {
  const Time eve = to_time({1582, 10, 4}, Calendar::standard).value();
  EXPECT_EQ(format_time(eve + kDay, Calendar::standard), "1582-10-15T00:00:00");
  EXPECT_FALSE(to_time({1582, 10, 10}, Calendar::standard));
  EXPECT_TRUE(to_time({1500, 2, 29}, Calendar::standard));
  EXPECT_FALSE(to_time({1500, 2, 29}, Calendar::proleptic_gregorian));
}

TEST_F(Core, DatesAreReadAsPeopleWriteThem) {
  for (const char* text :
       {"2020-03-04 06:00", "2020-3-4T6:0:0.0", "2020-03-04T06:00:00Z", "20200304T060000", "2020030406",
        "2020/03/04 06", "2020-03-04_06:00:00", "2020-03-04 14:00 +08:00", "2020-03-04T00:30:00-0530",
        "2020-03-04 06:00:00 0:00", "2020-03-04 06:00 UTC", "04-MAR-2020;06:00:00.000"}) {
    const auto date = parse_date(text);
    ASSERT_TRUE(date) << text;
    EXPECT_EQ(format_time(to_time(*date, Calendar::standard).value(), Calendar::standard), "2020-03-04T06:00:00")
        << text;
  }
  for (const char* text :
       {"", "03/04/2020", "04-03-2020", "4.3.2020", "2020-13-01", "2020-03-04 25:00", "2020-03-04 06:00 EST", "soon"})
    EXPECT_FALSE(parse_date(text)) << text;
}

TEST_F(Core, ATypedDateThatPeopleReadOtherwiseIsRefused) {
  for (const char* text : {"08-01-20", "1-1-1", "20-01", "2020.5", "2020 06", "2020_06", "2020-01 15", "2020-01-01-06",
                           "2020-01-01 06 10", "2020-01-01T130", "2020-01-01T06.5"}) {
    EXPECT_TRUE(parse_date(text)) << text;
    EXPECT_FALSE(parse_typed_date(text)) << text;
  }
  for (const char* text : {"2020-032", "2020-0102", "2020-01-011", "2020032", "2020-W05"})
    EXPECT_FALSE(parse_date(text)) << text;
  for (const char* text : {"2020", "2020-3", "0008-01-20", "850-01-01", "2020.03.04", "2020030406", "2020-03-04 06",
                           "2020-03-04T06:00:00.5+08:00", "2020-03-04T06Z", "4 mar 2020 06:00"})
    EXPECT_TRUE(parse_typed_date(text)) << text;
}

TEST_F(Core, APermutationHitsEveryValueOnce) {
  for (const Index size : {1, 2, 3, 16, 17, 255, 1000}) {
    const Permutation order{size, Seed{7} / size};
    std::set<Index> seen;
    for (Index i = 0; i < size; ++i) seen.insert(order(i));
    EXPECT_EQ(std::ssize(seen), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST_F(Core, TextFromFilesCannotDriveTheTerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\n\xff\xc2\x9b °C"), R"(a\x1b[2Jb\x0a\xff\xc2\x9b °C)");
  EXPECT_STREQ(Error(ErrorCode::io, "\x07").what(), R"(\x07)");
}

TEST_F(Core, AnOutputAppearsWholeOrNotAtAll) {
  write_text("out", "old");
  PendingFile{"out"}.file().write(0, "abandoned");
  EXPECT_EQ(read_text("out"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{"."}, {}), 1);
  PendingFile out{"out"};
  out.file().write(0, "new");
  out.publish();
  EXPECT_EQ(read_text("out"), "new");
}

TEST_F(Core, AnUnnamedOutputReplacesItsTargetAndLeavesNothingElse) {
  write_text("out", "old");
  PendingFile out{"out", {.is_unnamed = true}};
  out.file().write(0, "new");
  EXPECT_EQ(read_text("out"), "old");
  out.publish();
  EXPECT_EQ(read_text("out"), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{"."}, {}), 1);
}

TEST_F(Core, ADraftThatWasRemovedLeavesItsSuccessorAlone) {
  {
    PendingFile first{"out", {.draft = "draft"}};
    EXPECT_FALSE(File{"draft"}.try_lock());
    std::filesystem::remove("draft");
    write_text("draft", "another's");
    first.publish();
  }
  EXPECT_EQ(read_text("draft"), "another's");
  EXPECT_FALSE(std::filesystem::exists("out"));
}

TEST_F(Core, ALogKeepsTheRecordsBeforeATornOne) {
  struct Head {
    char digit;
    [[nodiscard]] Index record_bytes() const { return is_digit(digit) ? digit - '0' : 0; }
  };
  write_text("log", "3ab2c5de");
  const RecordLog<Head> log{"log", File::Mode::append};
  std::vector<Index> ends;
  const auto note_end = [&](const RecordLog<Head>::Record& record) { ends.push_back(record.bytes.end); };
  EXPECT_FALSE(log.scan(note_end));
  log.cut_at(ends.back());
  log.append(std::as_bytes(std::span{std::string_view{"2f"}}));
  EXPECT_TRUE(log.scan(note_end));
  EXPECT_EQ(ends, (std::vector<Index>{3, 5, 3, 5, 7}));
}

TEST_F(Core, TextBecomesUtf8) {
  EXPECT_EQ(decode_text("°C, m\xb2, caf\xe9 noir, \xe2\x82"), "°C, m\uFFFD, caf\uFFFD noir, \uFFFD");
  EXPECT_EQ(from_utf32(U"Zürich \U0001F327"), "Zürich \U0001F327");
  EXPECT_EQ(from_utf32(std::u32string(1, char32_t{0xd800})), std::nullopt);
}

TEST_F(Core, TheKeyOfAUrlIsPlainText) {
  const UrlParts url = split_url("s3://my_bucket/a?b/{c,d}#%e");
  EXPECT_EQ(url.scheme, "s3");
  EXPECT_EQ(url.host, "my_bucket");
  EXPECT_EQ(url.root, "s3://my_bucket");
  EXPECT_EQ(url.key, "a?b/{c,d}#%e");
  EXPECT_EQ(split_url("gs://b").key, "");
  for (const char* path : {"a.nc", "://a", "in/s3://a", "s3:/a"}) EXPECT_FALSE(is_url(path)) << path;
}

}  // namespace
}  // namespace gridstream::test
