#include <set>

#include "core/files/file.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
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

}  // namespace
}  // namespace gridstream::test
