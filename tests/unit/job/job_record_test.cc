#include "job/stored/job_record.h"

#include <gmock/gmock.h>

#include "support/temporary_directory.h"

namespace millrace {
namespace {

TEST(JobRecord, RefusesNewerFormat) {
  const TemporaryDirectory directory;
  Store store(directory.path(), 8 << 20);
  JobRecord(store).claim("plan", {});
  const std::string newer = std::to_string(std::stoi(store.note("format").value()) + 1);
  WriteSet writes;
  Store::set_note(writes, "format", newer);
  store.commit(writes);
  EXPECT_THAT([&] { JobRecord{store}; },
              testing::ThrowsMessage<Error>(testing::AllOf(
                  testing::HasSubstr("has format " + newer), testing::HasSubstr("a later one"))));
}

TEST(JobRecord, RefusesAFormatThatNeverExisted) {
  const TemporaryDirectory directory;
  Store store(directory.path(), 8 << 20);
  for (const char* format : {"0", "-1", "one"}) {
    WriteSet writes;
    Store::set_note(writes, "format", format);
    store.commit(writes);
    EXPECT_THROW(JobRecord{store}, Error) << format;
  }
}

TEST(JobRecord, RaisesAnOlderFormatOnlyWhenAsked) {
  const TemporaryDirectory directory;
  Store store(directory.path(), 8 << 20);
  JobRecord(store).claim("plan", {});
  const std::optional<std::string> present = store.note("format");
  WriteSet writes;
  Store::set_note(writes, "format", "1");
  store.commit(writes);
  JobRecord record(store);
  EXPECT_EQ(store.note("format"), "1");
  record.upgrade();
  EXPECT_EQ(store.note("format"), present);
}

}  // namespace
}  // namespace millrace
